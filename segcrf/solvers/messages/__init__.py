"""Solvers that pass messages on a grid."""
