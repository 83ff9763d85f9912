"""What the checks are run on: graphs, random feasible models and trained ones."""
