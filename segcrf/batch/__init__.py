"""Running a task on files: inputs, their companions, and one table of outputs."""
