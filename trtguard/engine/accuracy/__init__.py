"""Comparing a graph or an engine with FP32, and the gate on the result."""
