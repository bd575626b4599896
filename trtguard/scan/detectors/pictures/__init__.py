"""Faces, text and barcodes in pictures."""
