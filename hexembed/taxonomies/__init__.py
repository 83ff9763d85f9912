"""Label graphs in files."""
