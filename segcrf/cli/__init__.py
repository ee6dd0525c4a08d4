"""The command line. Each command checks its options here, and does its work in `jobs`."""
