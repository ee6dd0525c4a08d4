"""Pretrained networks, which are fetched only if asked for."""
