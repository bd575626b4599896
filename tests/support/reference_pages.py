"""The pages that are written from the code. `make docs` runs this, and a test checks the result."""

import json
import sys
from pathlib import Path

import click

from trtguard.cli import cli
from trtguard.core.config import Config

COMMANDS = """\
# Commands

`make docs` writes this page from `--help`. Results go to standard output, and progress and
notices to standard error.

## Exit codes

| Code | Meaning |
|---|---|
| 0 | Done; everything was scanned and nothing was found |
| 1 | Personal data found (wins over 3) |
| 2 | Wrong usage, configuration or input for the job, or a full disk |
| 3 | Something could not be scanned |
| 4 | The accuracy gate failed |
| 5 | Verification or release policy failed |
| 6 | TensorRT could not build |
| 70 | A bug in trtguard |
| 130, 143 | Interrupted by Ctrl-C or `kill` |
"""
CONFIGURATION = """\
# Configuration

Settings stand in `trtguard.toml`, which is found from the working directory up to the git root,
or named by `--config FILE`. A flag wins over the file. Paths in the file are relative to it, and
an unknown key is an error. `trtguard init MODEL` writes a first file, and `trtguard schema config`
prints a JSON Schema for editors. `make docs` writes this page from the code.

## Environment variables

| Variable | Meaning |
|---|---|
| `TRTGUARD_KEY_PASSWORD` | The password of a signing key |
| `TRTGUARD_DIGEST_KEY` | The key of findings' fingerprints and of waivers |
| `TRTGUARD_PSEUDONYM_KEY` | The key of pseudonyms and keyed hashes |
| `TRTGUARD_CACHE_DIR` | Where the result cache and the prepared detectors lie |
| `TRTGUARD_MODELS_DIR` | A folder of detector models, for a machine with no network |
| `TRTGUARD_CONTAINER_IMAGE` | The image that a build runs in, for the SBOM and the provenance |
| `TRTGUARD_DEBUG` | Print tracebacks and TensorRT's own output, which may quote your data |
| `TMPDIR` | Where a build keeps its private copy of the inputs |
"""


def pages():
    schema = Config.model_json_schema()
    return {
        "commands.md": "\n".join([COMMANDS, *_commands(cli, None, "trtguard")]),
        "configuration.md": "\n".join([CONFIGURATION, *_sections(schema, schema["$defs"], "")]),
    }


def _commands(command, parent, name):
    widths = {"terminal_width": 96, "max_content_width": 96}
    context = click.Context(command, parent, name, **widths, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _commands(command.get_command(context, child), context, child)


def _sections(schema, definitions, heading):
    rows, below = [], []
    for key, setting in schema["properties"].items():
        path = f"{heading.strip('[]')}.{key}".lstrip(".")
        if section := _section(setting, definitions, path):
            below += _sections(section[0], definitions, section[1])
        if not section or setting.get("description"):
            default = setting.get("default")
            shown = "" if default in (None, [], {}) else f"`{json.dumps(default)}`"
            meaning = " ".join(setting.get("description", "").split()) + _choices(setting)
            rows.append(f"| `{key}` | {shown} | {meaning} |\n")
    title = f"`{heading}`" if heading else "Top level"
    return [f"## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}", *below]


def _section(setting, definitions, path):
    for option in setting.get("anyOf", [setting]):
        for inner, heading in (
            (option, f"[{path}]"),
            (option.get("additionalProperties"), f"[{path}.NAME]"),
            (option.get("items"), f"[[{path}]]"),
        ):
            if isinstance(inner, dict) and "$ref" in inner:
                found = definitions[inner["$ref"].rpartition("/")[2]]
                if "properties" in found:
                    return found, heading
    return None


def _choices(setting):
    for option in setting.get("anyOf", [setting]):
        for inner in (option, option.get("items"), option.get("additionalProperties")):
            if isinstance(inner, dict) and "enum" in inner:
                return f" One of {', '.join(f'`{choice}`' for choice in inner['enum'])}."
    return ""


if __name__ == "__main__":
    for file, text in pages().items():
        Path(sys.argv[1], file).write_text(text, encoding="utf-8")
