"""From a hints file's layers to labels: the one path of the editor and of ``segment --hints``."""
