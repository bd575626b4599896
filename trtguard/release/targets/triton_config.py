"""Triton's config.pbtxt: writing one for an engine, and checking one that a person has edited."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trtguard.core.digests import sha256_bytes
from trtguard.core.errors import UsageError
from trtguard.core.evidence import BuildRecord
from trtguard.core.signature import TensorSpec
from trtguard.release.bundle.summary import PLAN_FILE
from trtguard.release.plans import Plan

_HEADER = "# Written by trtguard promote, which keeps it up to date until you edit it. ({})\n"
_TYPES = {
    "bool": "TYPE_BOOL",
    "uint8": "TYPE_UINT8",
    "int8": "TYPE_INT8",
    "int32": "TYPE_INT32",
    "int64": "TYPE_INT64",
    "float16": "TYPE_FP16",
    "bfloat16": "TYPE_BF16",
    "float32": "TYPE_FP32",
    "float64": "TYPE_FP32",  # TensorRT has no doubles, and its parser narrows them.
}
_TOKEN = re.compile(r"""\#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w.+-]+|\S""")


@dataclass(frozen=True)
class Port:
    kind: str  # "input" or "output".
    name: str
    data_type: str
    shape: tuple[int, ...]  # With any batch axis. -1 is dynamic.


def render_config(plans: Sequence[Plan], name: str) -> str:
    """The configuration for one version. A GPU that it does not name loads the first plan."""
    record = plans[0].record
    ports, batch = _ports(record), _max_batch_size(record)
    lines = [f"name: {_quote(name)}", 'platform: "tensorrt_plan"', f"max_batch_size: {batch}"]
    if plans[0].file != PLAN_FILE:
        lines.append(f"default_model_filename: {_quote(plans[0].file)}")
    if plans[1:]:
        lines += [_cc_line(*each) for each in _files_by_capability(plans).items()]
    for kind in ("input", "output"):
        blocks = []
        for port in (port for port in ports if port.kind == kind):
            dims = list(port.shape[1:] if batch else port.shape)
            fields = [f"name: {_quote(port.name)}", f"data_type: {port.data_type}"]
            # Triton refuses empty dims, so one value for each sample needs a reshape.
            fields += [f"dims: {dims}"] if dims else ["dims: [1]", "reshape: { shape: [] }"]
            if kind == "input" and port.name in record.shape_values:
                fields.append("is_shape_tensor: true")
            blocks.append("  {\n" + "".join(f"    {field}\n" for field in fields) + "  }")
        lines += [f"{kind} [", ",\n".join(blocks), "]"]
    return _with_header("\n".join(lines) + "\n")


def is_unedited(text: str) -> bool:
    return text == _with_header(text.partition("\n")[2])


def find_conflicts(text: str, plans: Sequence[Plan], name: str) -> list[str]:
    """Why Triton would not serve these plans under this configuration."""
    tokens = (token for token in _TOKEN.findall(text) if token[0] not in "#:,;")
    try:
        config = _parse_message(tokens, None)
        return [*_file_conflicts(config, plans), *_conflicts(config, plans[0].record, name)]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return ["it is not a valid model configuration"]


def _ports(record: BuildRecord) -> list[Port]:
    # TensorRT makes an axis static when the profiles allow it only one size.
    fixed = {
        (spec.name, axis) if size == "?" else size: limits.max[axis]
        for spec in record.inputs
        if (limits := record.profile.get(spec.name))
        for axis, size in enumerate(spec.shape)
        if isinstance(size, str)
        and all(
            each[spec.name].min[axis] == each[spec.name].max[axis] == limits.max[axis]
            for each in record.profiles
        )
    }

    def port(kind: str, spec: TensorSpec) -> Port:
        if spec.dtype not in _TYPES or not spec.shape:
            raise UsageError(
                f"Triton's TensorRT back end cannot serve the {kind} {spec}: it takes no scalar, "
                f"and only {', '.join(_TYPES)}. Change the model, or promote to oci:// or s3://."
            )
        shape = (
            size if isinstance(size, int) else fixed.get(size, fixed.get((spec.name, axis), -1))
            for axis, size in enumerate(spec.shape)
        )
        return Port(kind, spec.name, _TYPES[spec.dtype], tuple(shape))

    inputs = [port("input", spec) for spec in record.inputs]
    return inputs + [port("output", spec) for spec in record.outputs]


def _max_batch_size(record: BuildRecord) -> int:
    """The largest batch, or 0 unless every first axis is the batch: Triton splits along it."""
    specs = (*record.inputs, *record.outputs)
    batch = specs[0].shape[0]
    has_profile = all(spec.name in record.profile for spec in record.inputs)
    if isinstance(batch, int) or batch == "?" or not has_profile:
        return 0
    if any(spec.shape[0] != batch or batch in spec.shape[1:] for spec in specs):
        return 0
    limits = [record.profile[spec.name] for spec in record.inputs]
    most = min(each.max[0] for each in limits)
    return most if most > 1 and all(each.min[0] <= 1 for each in limits) else 0


def _files_by_capability(plans: Sequence[Plan]) -> dict[str, str]:
    """Each plan's file, by the compute capability as Triton spells it: "8.6" for sm86."""
    return {f"{gpu[2:-1]}.{gpu[-1]}": plan.file for plan in plans for gpu in plan.engine.gpus}


def _cc_line(capability: str, file: str) -> str:
    return f"cc_model_filenames {{ key: {_quote(capability)} value: {_quote(file)} }}"


def _file_conflicts(config: dict[str, list[Any]], plans: Sequence[Plan]) -> Iterator[str]:
    """Where a GPU would be given no plan, or another GPU's."""
    default = "".join(config["default_model_filename"]) or PLAN_FILE
    if default != plans[0].file:
        yield f'default_model_filename must be "{plans[0].file}"'
    named = {"".join(e["key"]): "".join(e["value"]) for e in config["cc_model_filenames"]}
    wanted = _files_by_capability(plans)
    for capability, file in wanted.items():
        if named.get(capability, plans[0].file) != file:
            yield f"it needs the line {_cc_line(capability, file)}"
    for capability in sorted(named.keys() - wanted.keys()):
        if named[capability] not in wanted.values():
            yield f'cc_model_filenames has an entry for "{capability}", which has no plan'


def _conflicts(config: dict[str, list[Any]], record: BuildRecord, name: str) -> Iterator[str]:
    expected = {"name": name, "platform": "tensorrt_plan", "backend": "tensorrt"}
    for field, value in expected.items():
        if set(config[field]) - {value, ""}:
            yield f'{field} must be "{value}"'
    batch = int(config["max_batch_size"][0]) if config["max_batch_size"] else 0
    # A fixed batch of one may be declared as a batch.
    most = _max_batch_size(record) or all(port.shape[0] == 1 for port in _ports(record))
    if batch > most:
        yield f"max_batch_size must be at most {most:d}"
        return
    # Without max_batch_size, Triton works out from the engine whether dims leave the batch out.
    starts = {bool(batch)} if batch or config["max_batch_size"] else {False, bool(most)}
    for kind in ("input", "output"):
        ports = {port.name: port for port in _ports(record) if port.kind == kind}
        listed = {"".join(each["name"]): each for each in config[kind]}
        # With none listed, Triton takes them from the engine.
        if listed and listed.keys() != ports.keys():
            yield f"the engine's {kind}s are {', '.join(ports)}"
            continue
        for port_name, each in listed.items():
            port = ports[port_name]
            dims = each["reshape"][0]["shape"] if each["reshape"] else each["dims"]
            shapes = [port.shape[start:] for start in sorted(starts)]
            if set(each["data_type"]) - {port.data_type}:
                yield f"{port.name} must be {port.data_type}"
            if (dims or each["reshape"]) and not any(_fits(dims, shape) for shape in shapes):
                yield f"{port.name} must have dims {list(shapes[-1])}"


def _fits(dims: list[str], shape: tuple[int, ...]) -> bool:
    if len(dims) != len(shape):
        return False
    # Triton compares two sizes only if neither is -1.
    return all(
        -1 in (size, int(dim)) or size == int(dim) for dim, size in zip(dims, shape, strict=True)
    )


def _parse_message(tokens: Iterator[str], end: str | None) -> dict[str, list[Any]]:
    """Protobuf's text format, read without its schema: each field holds a list of values."""
    fields: dict[str, list[Any]] = defaultdict(list)
    while (field := next(tokens, None)) != end:
        if field is None or not field.isidentifier():
            raise ValueError
        if (token := next(tokens, None)) == "[":
            while (token := next(tokens, None)) != "]":
                fields[field].append(_parse_value(token, tokens))
        else:
            fields[field].append(_parse_value(token, tokens))
    return fields


def _parse_value(token: str | None, tokens: Iterator[str]) -> Any:
    if token is None or token in ("[", "]", "}", ">", '"', "'"):
        raise ValueError
    if token in ("{", "<"):
        return _parse_message(tokens, "}" if token == "{" else ">")
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "\"'" else token


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _with_header(body: str) -> str:
    return _HEADER.format(sha256_bytes(body.encode())[:12]) + body
