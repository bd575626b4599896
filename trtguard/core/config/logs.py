"""The `[logs]` settings, for `scan-logs` and `redact-logs`."""

from trtguard.core.config.section import Section


class LogSettings(Section):
    pass
