"""Models of a class's color and texture."""
