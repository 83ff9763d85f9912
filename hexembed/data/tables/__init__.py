"""Named columns of cells, and which of them are features and labels."""
