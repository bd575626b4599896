"""Scrubs the values that several formats hold: arrays, pictures, rows and nested documents."""
