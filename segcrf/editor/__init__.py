"""The local web page for painting hints. Its HTML, CSS and JavaScript are in ``page``."""
