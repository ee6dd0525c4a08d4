"""Cuts, moves and ICM for a `GraphCRF`."""
