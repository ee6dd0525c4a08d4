"""`denoise` and its parts."""
