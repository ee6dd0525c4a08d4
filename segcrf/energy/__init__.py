"""Energies: what is minimised, with no knowledge of how."""
