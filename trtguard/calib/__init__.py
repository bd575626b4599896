"""Samples to batches to histograms to scales to TensorRT's cache format."""
