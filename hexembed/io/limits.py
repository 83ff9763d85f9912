"""The sizes past which a file is refused, before the memory is spent."""

#: Bytes of one file, after decompression.
MAX_BYTES = 2**31
MAX_LABELS = 500_000
#: Levels of a path, and of nesting in JSON or XML.
MAX_DEPTH = 100
#: The depths of a graph's labels, added up. One chain reaches it at 10,000 labels.
MAX_ANCESTORS = MAX_LABELS * MAX_DEPTH
#: Columns of a sparse matrix.
MAX_WIDTH = 50_000_000
#: Entries of a matrix that is stored densely, as Y always is.
MAX_CELLS = 250_000_000
