"""One reader per format. Each has `read(source)`, and is imported when its format is first met."""
