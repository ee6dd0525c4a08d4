"""Putting files in a user's folder."""
