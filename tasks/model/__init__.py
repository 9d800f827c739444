"""The plain data that all stages share: types, groups, targets, functions and errors. It imports no stage."""
