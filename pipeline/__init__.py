"""What to build, where it runs and where it lands."""
