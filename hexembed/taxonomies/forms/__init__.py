"""The forms of a graph file. Each says what evidence claims a file for it, and reads it."""
