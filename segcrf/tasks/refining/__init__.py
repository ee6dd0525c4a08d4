"""`refine` and its parts."""
