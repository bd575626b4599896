"""FP16 and Q/DQ graph rewrites, the accuracy gate and the TensorRT back ends."""
