"""Taxonomies in rows and columns: the cells, the header, and what the columns hold."""
