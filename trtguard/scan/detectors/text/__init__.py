"""Finds personal data in strings."""
