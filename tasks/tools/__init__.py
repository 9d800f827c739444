"""The worker's side of the commands that do not build: `verify`, `measure`, `inspect` and `init`."""
