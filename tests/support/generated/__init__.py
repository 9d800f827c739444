"""Random programs, to run in CPython and compiled."""
