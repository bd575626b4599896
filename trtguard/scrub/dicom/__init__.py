"""What keeps a scrubbed DICOM file, or a disc of them, conformant."""
