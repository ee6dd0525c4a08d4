"""The jobs users ask for, composed of appearance models, energies and solvers."""
