"""The training rows: checked, cut into blocks, and summed over on threads or Dask workers."""
