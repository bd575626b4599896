"""Reviewed exceptions: the file that holds them, writing them, and what they admit."""
