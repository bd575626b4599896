"""Video through PyAV: its frames, its other tracks, and the bytes that no track holds."""
