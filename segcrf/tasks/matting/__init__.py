"""Cutting an object out of its picture, with a soft edge."""
