"""What a worker does: functions from data to data, with no Dask and no Parquet."""
