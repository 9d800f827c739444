"""The built-in dialects. Each module or package has its `Dialect` in the attribute `dialect`."""
