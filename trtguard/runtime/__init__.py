"""What a serving process imports. It needs only the standard library and numpy."""
