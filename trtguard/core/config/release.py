"""The `[release]` settings: what a bundle must show to be verified, approved and promoted."""

from trtguard.core.config.section import ConfigPath, Section


class ReleaseSettings(Section):
    ledger: ConfigPath | None = None
    builders: tuple[ConfigPath, ...] = ()
