"""What `build`, `ship`, `plan` and `measure` do, apart from parsing arguments and printing."""
