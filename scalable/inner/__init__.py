"""The inner solvers, which minimise the augmented Lagrangian at fixed multipliers, and their preconditioner."""
