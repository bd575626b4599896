"""The TensorRT back ends. TensorRT is only ever imported in a subprocess."""
