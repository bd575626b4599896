"""Which targets belong to which environment."""

from collections.abc import Iterable
from dataclasses import replace

from trtguard.core.config.release import EnvironmentSettings
from trtguard.core.errors import UsageError
from trtguard.release.addresses import Address
from trtguard.release.check import Check, check_of
from trtguard.release.config import ReleaseConfig, ReleaseFile


def choose_destination(config: ReleaseConfig, env: str, to: str | None) -> Address:
    """Where to promote. It is a Triton target if either --to or the policy spells it so."""
    if to is None:
        to = _default_target(config, env)
    address = Address.parse(to)
    served = any(each.triton and each.matches(address) for each in listed_targets(config.files))
    return replace(address, triton=True) if served else address


def check_destination(config: ReleaseConfig, env: str, address: Address) -> Check | None:
    """Whether the environment may publish there. None if the policy has no say in it."""
    name, is_listed = "destination", False
    for file, settings in config.environments(env):
        matches = any(each.matches(address) for each in _addresses(settings))
        if settings.targets and not matches:
            step = f"{file.path} allows: {', '.join(settings.targets)}."
            return check_of(name, [f"it is not among the targets of {env}"], "", step)
        is_listed |= matches
    # A file may give one place to two environments, but a model's cannot claim the repository's.
    for file in config.files:
        own = _addresses(file.settings.env.get(env, EnvironmentSettings()))
        if any(each.matches(address) for each in own):
            break
        for owner, settings in file.settings.env.items():
            if any(each.contains(address) for each in _addresses(settings)):
                step = f"Promote it there with --env {owner}, or name a target of {env}."
                return check_of(name, [f"it is a target of {owner}, not of {env}"], "", step)
    return Check(name, True, f"a target of {env}") if is_listed else None


def listed_targets(files: Iterable[ReleaseFile]) -> list[Address]:
    """Every target that these settings name, in any environment."""
    return [
        each for file in files for env in file.settings.env.values() for each in _addresses(env)
    ]


def _default_target(config: ReleaseConfig, env: str) -> str:
    choices: list[str] = []
    for _, settings in config.environments(env):
        places = [each for each in settings.targets if not Address.parse(each).is_pattern]
        choices = [settings.to] if settings.to else places or choices
    if len(choices) != 1:
        listed = f" Its targets are: {', '.join(choices)}." if choices else ""
        raise UsageError(
            f"Say where to promote with --to, or with `to` in [release.env.{env}].{listed}"
        )
    return choices[0]


def _addresses(settings: EnvironmentSettings) -> list[Address]:
    return [Address.parse(each) for each in (*settings.targets, settings.to) if each]
