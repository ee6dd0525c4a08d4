"""Cuts and moves for a `GraphCRF`."""
