"""One reader per format, chosen by content. Scanning and calibration both read through them."""
