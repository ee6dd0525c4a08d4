"""What each command does with one input. Loaded only to run it, so that --help is quick."""
