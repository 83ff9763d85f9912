"""The semidefinite program in low-rank form, θ = BBᵀ, with a certified gap."""

from scalable.solver import solve

__all__ = ["solve"]
