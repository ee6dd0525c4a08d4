"""Mean field on a fully connected CRF."""
