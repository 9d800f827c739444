"""Where batches run: on Dask's threaded scheduler, or on a `distributed` cluster. Both take the same graph."""
