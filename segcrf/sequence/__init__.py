"""The linear-chain CRF, for labelling sequences."""
