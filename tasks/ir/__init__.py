"""The intermediate representation: values, statements, regions, types, dialects and groups."""
