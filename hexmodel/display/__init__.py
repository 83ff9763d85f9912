"""What a notebook shows for a graph, a solution or a report."""
