"""Scrubs the values that several formats hold: arrays, pictures and nested documents."""
