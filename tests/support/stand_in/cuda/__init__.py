"""Hides the real cuda-bindings, which need a driver."""
