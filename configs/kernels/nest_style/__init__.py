"""Loop nests as they are first written, with no thought for speed."""
