"""Answers from the timings in a store: a run as a table, a page, a trace or rows, and two runs compared."""
