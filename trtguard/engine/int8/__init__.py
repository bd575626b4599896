"""Choosing which layers run in INT8, and their scales and weights."""
