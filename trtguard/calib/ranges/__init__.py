"""From batches to the range of each tensor."""
