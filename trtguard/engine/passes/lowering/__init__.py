"""Equal forms, in operators that TensorRT builds, of the operators that it refuses."""
