"""Minimisers and marginals. They see an energy, never an image."""
