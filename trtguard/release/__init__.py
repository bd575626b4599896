"""Releasing a bundle: `verify`, `approve`, `promote` and `erasure` are the entry points."""
