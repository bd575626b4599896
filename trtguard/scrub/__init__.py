"""Writes de-identified copies."""
