"""A lower bound on the optimum from any duals, which rests on neither solver."""
