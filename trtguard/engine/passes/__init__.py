"""Graph rewrites, each a named onnx-ir pass."""
