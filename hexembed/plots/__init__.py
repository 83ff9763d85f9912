"""Pictures of label graphs, models and solves. Each function draws on one Axes and returns it."""

from hexembed.plots.balls import plot_balls
from hexembed.plots.curves import plot_convergence, plot_spectrum, plot_sweep
from hexembed.plots.graph import plot_graph

__all__ = ["plot_balls", "plot_convergence", "plot_graph", "plot_spectrum", "plot_sweep"]
