"""The resolve stage: from live Python functions to plain data."""
