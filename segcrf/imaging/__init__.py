"""Filters and measurements of pixels that several tasks share."""
