"""Run a graph of nodes: prune what the store has, batch the rest, run it on Dask, and record the results."""
