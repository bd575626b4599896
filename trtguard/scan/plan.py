"""The settings of one scan, resolved once and frozen."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import Self

from trtguard.core import progress
from trtguard.core.config import Config
from trtguard.core.config.rules import RuleSettings
from trtguard.core.config.scan import ScanSettings
from trtguard.core.errors import UsageError
from trtguard.scan.masking.fingerprints import DigestKey

if TYPE_CHECKING:
    from trtguard.model.inputs import ModelInput


@dataclass(frozen=True, repr=False)  # Its lists may be personal, and Dask logs a task's arguments.
class ScanPlan:
    """What is the same for every file of a scan. Each worker gets a copy."""

    settings: ScanSettings
    rules: RuleSettings
    key: DigestKey
    tokenizer: Path | None = None
    trusted_keys: tuple[str, ...] = ()  # In PEM. They may sign synthetic sets.
    trust_cache: bool = True  # Whether a pre-filter that an earlier run compiled may be used.
    inputs: "tuple[ModelInput, ...]" = ()  # Of the model that the data is for, where it is known.
    # Tells a worker that is used again whether it has loaded this plan.
    id: str = field(init=False, default_factory=lambda: os.urandom(8).hex())

    @classmethod
    def of(cls, config: Config, key: DigestKey) -> Self:
        tokenizer = config.data.tokenizer and config.data.tokenizer.absolute()
        trusted = tuple(_public_keys(config.data.trusted_keys))
        return cls(config.scan, config.rules, key, tokenizer, trusted)

    def for_model(self, model: Path | None, config: Config) -> Self:
        """The plan with a model's inputs and its tokenizer, as the gate of a build has them."""
        if model is None:
            return self
        from trtguard.model.completion import read_inputs
        from trtguard.model.options import InputOptions

        with progress.held([]):  # The notices quote the model's names, which are not scanned here.
            inputs = read_inputs(model, InputOptions.of(config), {})
        tokenizer = inputs.options.tokenizer.path.absolute() if inputs.options.tokenizer else None
        return replace(self, inputs=tuple(inputs), tokenizer=tokenizer)


def _public_keys(paths: Sequence[Path]) -> Iterator[str]:
    """A key that cannot be read is left out with a notice, since most scans need none."""
    for path in paths:
        from trtguard.attest.keys import load_public_key

        try:
            yield load_public_key(path).pem
        except UsageError as error:
            progress.notice(f"A key in trusted_keys is not used. {error}")
