"""Release policy, approvals, promotion targets, the ledger and lineage."""
