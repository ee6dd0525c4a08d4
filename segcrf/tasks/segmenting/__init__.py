"""`segment` and its parts."""
