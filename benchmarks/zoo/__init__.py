"""A zoo of real exports, and whether each reaches a bundle."""
