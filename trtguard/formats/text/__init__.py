"""What the readers of text and nested documents share."""
