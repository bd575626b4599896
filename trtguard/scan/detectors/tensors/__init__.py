"""Pictures, text and numbers that identify people inside numeric arrays."""
