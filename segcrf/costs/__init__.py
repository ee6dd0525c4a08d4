"""What classes look like: from an image to costs, with no knowledge of solvers."""
