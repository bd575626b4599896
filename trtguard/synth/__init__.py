"""Seeded generators of synthetic calibration data, and their recipe."""
