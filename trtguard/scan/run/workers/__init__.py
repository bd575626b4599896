"""Running the detectors: in worker processes here, or on a cluster. Workers return no data."""
