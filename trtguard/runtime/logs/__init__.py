"""The log rules, which the logging filter, `scan-logs` and `redact-logs` share."""
