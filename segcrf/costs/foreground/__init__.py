"""Things that stand out from a ground: how to measure them, and the terms that find them."""
