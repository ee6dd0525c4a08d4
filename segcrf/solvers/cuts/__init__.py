"""Solvers made of minimum cuts, and the max-flow under them."""
