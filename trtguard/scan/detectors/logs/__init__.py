"""Personal data in logs: dumped tensors and pictures, paths and identifiers."""
