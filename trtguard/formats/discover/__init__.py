"""Finding the files behind the paths that a user names."""
