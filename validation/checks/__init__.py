"""The claims, each with its negative controls."""
