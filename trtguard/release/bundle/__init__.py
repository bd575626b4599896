"""What a bundle holds: its files, its approvals and its verification summary."""
