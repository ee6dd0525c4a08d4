"""Solvers for factor graphs."""
