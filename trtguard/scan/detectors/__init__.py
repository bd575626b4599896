"""The detectors: each looks at one kind of item, and yields what it finds."""
