"""Guards on the names of our own modules."""
