"""The store: folders of Parquet files that hold artifacts, timings and runs.

Files are never changed once they are in place, so any number of builds can share a store without a lock.
"""
