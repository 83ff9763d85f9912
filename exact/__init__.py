"""The full semidefinite program in CVXPY: the ground truth for small problems."""

from exact.export import write_sdpa
from exact.sdp import SDP, build
from exact.solver import solve

__all__ = ["SDP", "build", "solve", "write_sdpa"]
