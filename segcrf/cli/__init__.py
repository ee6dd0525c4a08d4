"""The command line. Each command checks its options, then hands a job to `batch`."""
