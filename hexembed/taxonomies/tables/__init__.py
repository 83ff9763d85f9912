"""The tables that hold a graph: of levels, of ids and parents, and of codes."""
