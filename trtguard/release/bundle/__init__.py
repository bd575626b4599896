"""What a bundle holds: its files, provenance, approvals and verification summary."""
