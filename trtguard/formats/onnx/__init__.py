"""Reading ONNX files field by field, without loading their weights."""
