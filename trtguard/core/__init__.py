"""Errors, configuration, shared records, the snapshot, atomic writes and pinned downloads."""
