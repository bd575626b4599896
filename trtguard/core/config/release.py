"""The `[release]` settings: what a bundle must show to be verified, approved and promoted."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat, NonNegativeInt, StringConstraints, model_validator
from typing_extensions import Self

from trtguard.core.config.build import Gpu
from trtguard.core.config.section import (
    AddressText,
    ConfigPath,
    KeyReference,
    OptionalAddress,
    OptionalPath,
    Section,
)
from trtguard.core.record import Precision

# It becomes part of a file name and of an OCI tag.
EnvironmentName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Text = Annotated[str, StringConstraints(min_length=1)]


class Requirements(Section):
    no_waivers: bool = False
    """Refuse a build that used a waiver, an allow list or a disabled rule."""
    synthetic_only: bool = False
    """Refuse an engine that was calibrated on anything but synthetic data."""
    min_accuracy: dict[str, FiniteFloat] = {}
    """The lowest value of each named metric in accuracy.json. Every output must be checked."""
    all_outputs_checked: bool = False
    """Refuse an engine with an output that accuracy.json lists as not checked."""
    min_int8_share: Annotated[FiniteFloat, Field(ge=0, le=1)] | None = None
    """The least share of the INT8 engine's work that TensorRT itself must report in INT8."""
    min_speedup: Annotated[FiniteFloat, Field(gt=0)] | None = None
    """How many times as fast as FP16 an INT8 or FP8 engine must have been measured to be."""
    repository: Text | None = None
    """The repository that the build must come from, with the model committed and no change."""
    branch: Text | None = None
    """The branch that it must come from: a name, or a pattern such as "release/*"."""
    isolated: bool = False
    """Refuse a build that had a network, or could dump core, while it held data."""
    intact_environment: bool = False
    """Refuse a build whose installed packages were not checked and found intact."""
    max_age_days: Annotated[FiniteFloat, Field(ge=0)] | None = None
    """Refuse a build that is older than this."""
    runtime: Literal["tensorrt", "tensorrt-rtx"] | None = None
    """The runtime that the target loads engines with."""
    runtime_version: Annotated[str, StringConstraints(pattern=r"^\d+(\.\d+)*$")] | None = None
    """The target's runtime version, such as "10.16". The parts that are given must match."""
    gpus: tuple[Gpu, ...] = ()
    """The target's GPUs, such as "sm86". Each must be able to load an engine that is released."""
    platform: Text | None = None
    """The target's platform, such as "linux-x86_64"."""


class IdentitySettings(Section):
    identity: Text
    """The identity in a keyless signer's certificate, such as a workflow's address."""
    issuer: Text
    """The OIDC issuer that vouched for it."""
    compiles_only: bool = False
    """Trust it to compile a builder's bundle, and not to sign a build."""


class EnvironmentSettings(Requirements):
    builders: tuple[ConfigPath, ...] | None = None
    """The only builders that this environment trusts. By default, those of [release]."""
    compilers: tuple[ConfigPath, ...] | None = None
    """The only compilers that it trusts. By default those of [release], unless it sets builders."""
    approvers: tuple[ConfigPath, ...] = ()
    """The public keys that may approve a bundle for this environment."""
    approvals: NonNegativeInt | None = None
    """How many of them must approve. By default one, or none where none is listed."""
    promoters: tuple[ConfigPath, ...] = ()
    """The public keys that may promote to this environment, and revoke."""
    after: EnvironmentName | None = None
    """The environment that a bundle must have been promoted to first."""
    targets: tuple[AddressText, ...] = ()
    """The only places to promote to, which no other environment may use. `/*` ends a pattern."""
    to: OptionalAddress = None
    """Where to promote without --to. By default the one of `targets`, if there is only one."""
    precision: Precision | None = None
    """The engine to put into a Triton repository. By default INT8."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if (self.approvals or 0) > len(self.approvers):
            raise ValueError(
                f"{self.approvals} approvals are required, but {len(self.approvers)} approvers "
                "are listed. List more, or require fewer"
            )
        return self


class ProcessingSettings(Section):
    controller: str = ""
    """The controller's name and contact details."""
    data_protection_officer: str = ""
    """The data protection officer's contact details."""
    purposes: str = ""
    """The purposes of the processing."""
    data_subjects: str = ""
    """The categories of data subjects."""
    personal_data: str = ""
    """The categories of personal data."""
    recipients: str = ""
    """The categories of recipients."""
    transfers: str = ""
    """Transfers to a third country, and their safeguards."""
    retention: str = ""
    """The time limits for erasure."""


class ReleaseSettings(Requirements):
    ledger: OptionalAddress = None
    """The ledger: a file, or s3://BUCKET/PREFIX. By default, ledger.jsonl beside this file."""
    builders: tuple[ConfigPath, ...] = ()
    """The public keys that may sign a build, or a compile."""
    compilers: tuple[ConfigPath, ...] = ()
    """The public keys that may sign only a compile of a trusted builder's bundle."""
    identities: tuple[IdentitySettings, ...] = ()
    """The keyless Sigstore identities that may sign a build."""
    sigstore_trust: OptionalPath = None
    """The client trust configuration of a private Sigstore instance."""
    former_promoters: tuple[ConfigPath, ...] = ()
    """Retired promoters' public keys. Their records stay valid, and they can no longer promote."""
    key: KeyReference = None
    """The private key for `approve`, `promote` and `revoke`, such as "env:RELEASE_KEY"."""
    format: Literal["text", "json"] = "text"
    """The format of the release commands' results."""
    env: dict[EnvironmentName, EnvironmentSettings] = {}
    """The environments. A requirement that one sets replaces that of [release]."""
    processing: ProcessingSettings = Field(default_factory=ProcessingSettings.model_construct)
    """What only a person can say in the record of processing that `ledger export` writes."""

    @property
    def lists_builders(self) -> bool:
        return bool(self.builders or self.identities)
