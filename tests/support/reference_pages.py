"""The pages that are written from the code. `make docs` runs this, and a test checks the result."""

import json
import re
import sys
import textwrap
from pathlib import Path

import click

from trtguard.cli import cli
from trtguard.core.config import Config

COMMANDS = """\
# Commands

`make docs` writes this page from `--help`. Results go to standard output, and progress and
notices to standard error. `trtguard -V` (`--version`) prints the version, and every command takes
`-h` (`--help`). All but `purge`, `schema` and `completion` take `--config FILE`, the
[settings](configuration.md), by default the nearest `trtguard.toml`.

## Exit codes

| Code | Meaning |
|---|---|
| 0 | Done; everything was scanned and nothing was found |
| 1 | Personal data found (wins over 3) |
| 2 | Wrong usage, configuration or input for the job, or a lack of disk space or memory |
| 3 | Something could not be scanned |
| 4 | The accuracy gate failed |
| 5 | Verification or release policy failed |
| 6 | TensorRT could not build |
| 70 | A bug in trtguard |
| 130, 143, 129 | Interrupted by Ctrl-C, `kill` or a hang-up |
| 141 | The reader closed the pipe |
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
    listed = {}
    commands = [_command(context, listed) for context in _contexts(cli, None, "trtguard")]
    schema = Config.model_json_schema()
    return {
        "commands.md": "\n".join([COMMANDS, *commands]),
        "configuration.md": "\n".join([CONFIGURATION, *_sections(schema, schema["$defs"])]),
    }


def _contexts(command, parent, name):
    context = click.Context(command, parent, name, **command.context_settings)
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from _contexts(command.get_command(context, child), context, child)
    else:
        yield context


def _command(context, listed):
    """A command's section. `listed` has the options in each earlier section's table."""
    command, name = context.command, context.command_path.removeprefix("trtguard ")
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
    options = [
        record
        for parameter in command.params
        if isinstance(parameter, click.Option) and parameter.name != "config_file"
        if (record := parameter.get_help_record(context))
    ]
    text = f"`{usage}`: {command.help}"
    for earlier, rows in sorted(listed.items(), key=lambda item: -len({*item[1]} & {*options})):
        if len(shared := [option for option in options if option in rows]) >= 3:
            options = [option for option in options if option not in shared]
            flags = ", ".join(f"`{flag}`" for o in shared for flag in re.findall("--[a-z-]+", o[0]))
            text += f" It takes these as [{earlier}](#{earlier.replace(' ', '-')}) does: {flags}."
    listed[name] = options
    rows = [(f"`{flag}`", meaning) for flag, meaning in options]
    return f"## {name}\n\n{_wrap(text)}\n{_table(('Option', 'Meaning'), rows)}"


def _wrap(text):
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)


def _table(header, rows):
    if not rows:
        return ""
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |\n" for row in (header, *cells)]
    return "".join(["\n", lines[0], "|---" * len(header) + "|\n", *lines[1:]])


def _sections(schema, definitions):
    """A section for each table. Tables with the same keys share one, with a default for each."""
    alike = {}
    for heading, about, rows in _settings(schema, definitions, "", ""):
        keys = tuple((key, meaning) for key, _, meaning in rows)
        alike.setdefault(keys, []).append((heading, about, [default for _, default, _ in rows]))
    for keys, tables in alike.items():
        headings, abouts, defaults = zip(*tables, strict=True)
        columns = [f"Default in {each}" for each in headings] if tables[1:] else ["Default"]
        rows = [
            (key, *values, meaning) for (key, meaning), *values in zip(keys, *defaults, strict=True)
        ]
        about = f"\n{_wrap(' '.join(abouts))}\n" if any(abouts) else ""
        yield f"## {' and '.join(headings)}\n{about}{_table(('Key', *columns, 'Meaning'), rows)}"


def _settings(schema, definitions, heading, about, parent_rows=()):
    """Each table's heading, description and rows. Rows that its parent has too are left out."""
    rows, below = [], []
    for key, setting in schema["properties"].items():
        meaning = setting.get("description", "")
        if section := _section(setting, definitions, f"{heading.strip('[]')}.{key}".lstrip(".")):
            below.append((section[0], definitions, section[1], meaning))
        else:
            default = setting.get("default")
            shown = "" if default in (None, [], {}, "") else f"`{json.dumps(default)}`"
            rows.append((f"`{key}`", shown, meaning + _choices(setting, definitions)))
    if shared := [row for row in rows if row in parent_rows]:
        about += f" It also takes {', '.join(row[0] for row in shared)}, as above."
    own = [row for row in rows if row not in shared]
    yield f"`{heading}`" if heading else "Top level", about, own
    for section in below:
        yield from _settings(*section, rows)


def _section(setting, definitions, path):
    for option in setting.get("anyOf", [setting]):
        for inner, heading in (
            (option, f"[{path}]"),
            (option.get("additionalProperties"), f"[{path}.NAME]"),
            *((each, f"[{path}.NAME]") for each in option.get("patternProperties", {}).values()),
            (option.get("items"), f"[[{path}]]"),
        ):
            if "properties" in (found := _resolve(inner, definitions)):
                return found, heading
    return None


def _resolve(schema, definitions):
    if not isinstance(schema, dict):
        return {}
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _choices(setting, definitions):
    for option in setting.get("anyOf", [setting]):
        for inner in (option, option.get("items"), option.get("additionalProperties")):
            if choices := _resolve(inner, definitions).get("enum"):
                return f" One of {', '.join(f'`{choice}`' for choice in choices)}."
    return ""


if __name__ == "__main__":
    for file, text in pages().items():
        Path(sys.argv[1], file).write_text(text, encoding="utf-8")
