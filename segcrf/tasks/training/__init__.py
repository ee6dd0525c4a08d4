"""`train` and its parts."""
