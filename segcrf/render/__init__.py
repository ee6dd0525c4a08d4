"""Overlays, comparison sheets, plots and HTML reports. Pictures are RGB arrays of uint8."""
