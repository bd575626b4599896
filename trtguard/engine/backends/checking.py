"""Ask TensorRT what it will refuse, by having it parse the graph before any long work.

This runs before the gate. TensorRT's messages quote names, so it gets a graph with neutral ones.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import onnx_ir as ir

from trtguard.core.errors import BuildError, TrtguardError, UsageError, file_errors
from trtguard.core.obstacles import Obstacle, SettingKey
from trtguard.core.scratch import private_directory
from trtguard.engine.backends import worker
from trtguard.engine.backends.building import tensorrt_process
from trtguard.engine.backends.job import ParseFault, ParseReport, TensorRtOptions
from trtguard.engine.graph.editing import QDQ, name_of, read, tensor_of, values_of
from trtguard.engine.graph.plugins import is_plugin, nodes_behind, remove_nodes
from trtguard.engine.graph.refusals import (
    has_refused_type,
    is_refused,
    list_operators,
    spell_operator,
)
from trtguard.engine.passes.prepare import load_prepared

_LARGEST_REAL_CONSTANT = 1 << 16  # Bytes. The parser needs only the shape of a larger one.
_MOST_PARSES = 8
_EXPORT_WITHOUT = {
    "NonMaxSuppression": "Export the detector without NMS (nms=False in Ultralytics), or with a "
    "fixed number of boxes chosen by TopK",
    "NonZero": "Export the model with a mask (Where) or TopK in place of boolean indexing",
}


def tensorrt_obstacles(
    model: Path, name: str, options: TensorRtOptions, shape_inputs: Collection[str] | None = None
) -> list[Obstacle]:
    """All that this TensorRT refuses in a model, beyond what `model_obstacles` says.

    `shape_inputs` are the inputs that have a range of values. With None, none is asked for.
    """
    try:
        probe = load_prepared(model)
    except TrtguardError:  # `model_obstacles` says why.
        return []
    usable = [value for value in probe.graph.inputs if not has_refused_type(value)]
    probe.graph.inputs.clear()
    probe.graph.inputs.extend(usable)
    inputs = [name_of(value) for value in usable]
    unbuildable = worker.BACKENDS[options.toolkit.backend].unbuildable
    lacking = [node for node in probe.graph.all_nodes() if node.op_type in unbuildable]
    obstacles = [
        Obstacle(BuildError(message))
        for message in _lacking(name, options, Counter(node.op_type for node in lacking))
    ]
    known = {*lacking, *filter(is_refused, probe.graph.all_nodes())}
    plugins = Counter(spell_operator(n) for n in probe.graph.all_nodes() if is_plugin(n))
    try:
        faults, report = _parse(probe, name, options, known)
    except UsageError as error:  # A plug-in library does not load.
        return [*obstacles, Obstacle(error)]
    except BuildError as crash:
        blamed = BuildError(
            f"{name} uses {list_operators(plugins)}, and {_backend(options)} did not survive "
            f"reading it with the plug-ins given. {_plugin_advice(options)}"
        )
        return [*obstacles, Obstacle(blamed if plugins and options.plugins else crash)]
    obstacles += [Obstacle(BuildError(message)) for message in _refused(name, options, faults)]
    if shape_inputs is not None:
        obstacles += _unranged(name, inputs, report, shape_inputs)
    return obstacles


def _parse(
    model: ir.Model, name: str, options: TensorRtOptions, failed: set[ir.Node]
) -> tuple[dict[ir.Node | None, ParseFault], ParseReport]:
    """The parser stops at a fault, so each further parse goes without the nodes that failed."""
    faults: dict[ir.Node | None, ParseFault] = {}
    report, backend = ParseReport((), ()), options.toolkit.backend
    with tensorrt_process(f"reading {name}", options) as child, private_directory() as folder:
        _neutralise(model, folder)
        for _ in range(_MOST_PARSES):
            remove_nodes(model, nodes_behind(model, failed.__contains__))
            if not model.graph.outputs:
                break
            with file_errors("a working copy of the model", "write"):
                ir.save(model, folder / "probe.onnx")
            report = child.call(
                worker.parse, backend, folder / "probe.onnx", timeout=options.timeout
            )
            found = {node: fault for fault in report.faults for node in _blamed(model, fault)}
            faults |= found
            if not (failed := {node for node in found if node is not None}):
                break
    return faults, report


def _blamed(model: ir.Model, fault: ParseFault) -> list[ir.Node | None]:
    """The node at fault. For a scatter that adds or multiplies, the parser names none."""
    nodes = list(model.graph.all_nodes())
    if not fault.node and "reduction" in fault.reason:
        return [n for n in nodes if n.attributes.get_string("reduction", "none") != "none"] or [
            None
        ]
    return [next((node for node in nodes if node.name == fault.node), None)]


def _neutralise(model: ir.Model, folder: Path) -> None:
    """Number every name, and put the large weights in a file of zeros that takes no disk."""
    sizes: dict[str | None, str | None] = {None: None}
    end, count = 0, 0
    for index, node in enumerate(model.graph.all_nodes()):
        node.name = f"node{index}"
    for graph in model.graphs():
        graph.name = "graph"
        for value in list(values_of(graph)):
            while value.name and f"tensor{count}" in graph.initializers:
                count += 1
            value.name, count = value.name and f"tensor{count}", count + 1
            if value.shape is not None:
                value.shape = ir.Shape(
                    size
                    if isinstance(size, int)
                    else sizes.setdefault(size.value, f"n{len(sizes)}")
                    for size in value.shape
                )
        for value in graph.initializers.values():
            tensor = tensor_of(value)
            is_scale = any(node.op_type in QDQ and index for node, index in value.uses())
            if tensor.nbytes > _LARGEST_REAL_CONSTANT and not is_scale:
                shape = ir.Shape(tensor.shape.numpy())
                value.const_value = ir.ExternalTensor(
                    "zeros", end, tensor.nbytes, tensor.dtype, shape=shape, name=name_of(value)
                )
                end += tensor.nbytes + -tensor.nbytes % 64
            elif isinstance(tensor, ir.ExternalTensor):
                value.const_value = ir.Tensor(read(tensor), tensor.dtype)
    with file_errors("a working copy of the model", "write"), (folder / "zeros").open("wb") as file:
        file.truncate(end)


def _backend(options: TensorRtOptions) -> str:
    return f"the {options.toolkit.backend} back end (TensorRT {options.toolkit.version})"


def _elsewhere(options: TensorRtOptions) -> str:
    is_rtx = options.toolkit.backend == "rtx"
    return ", or build on a GPU with --backend trt10 or trt11" if is_rtx else ""


def _plugin_advice(options: TensorRtOptions) -> str:
    step = "name the library that has the plug-in with --plugin FILE"
    if options.toolkit.backend == "rtx":  # Its parser aborts on a plug-in from another library.
        step = f"build on a GPU with --backend trt10 or trt11, and unless they have it, {step}"
    return f"Export the model with standard operators, or {step}."


def _lacking(name: str, options: TensorRtOptions, counts: Counter[str]) -> Iterator[str]:
    for operator, count in counts.items():
        yield (
            f"{name} uses {list_operators(Counter({operator: count}))}, which {_backend(options)} "
            f"cannot build. {_EXPORT_WITHOUT[operator]}{_elsewhere(options)}."
        )


def _refused(
    name: str, options: TensorRtOptions, faults: dict[ir.Node | None, ParseFault]
) -> Iterator[str]:
    """One message for all the missing plug-ins, and one for each other operator."""
    plugins = Counter(spell_operator(n) for n, f in faults.items() if n and f.lacks_plugin)
    if plugins:
        yield (
            f"{name} uses {list_operators(plugins)}, for which {_backend(options)} has neither an "
            f"operator nor a plug-in. {_plugin_advice(options)}"
        )
    by_operator: dict[str, list[ParseFault]] = {}
    for node, fault in faults.items():
        if not (node and fault.lacks_plugin):
            by_operator.setdefault(spell_operator(node) if node else "", []).append(fault)
    for operator, found in by_operator.items():
        what = list_operators(Counter({operator: len(found)})) if operator else "a tensor"
        yield (
            f"{name} has {what} that {_backend(options)} refuses: {found[0].reason}. Export the "
            f"model without that construct{_elsewhere(options)}."
        )


def _unranged(
    name: str, inputs: list[str], report: ParseReport, ranged: Collection[str]
) -> Iterator[Obstacle]:
    for index in report.shape_inputs:
        if inputs[index] not in ranged:
            error = UsageError(
                f"The values of input {index + 1} of {name} set a shape inside the model, so "
                "TensorRT needs their range. Give range = [LOW, HIGH] under [inputs.NAME]."
            )
            settings: dict[SettingKey, object] = {("inputs", inputs[index], "range"): [1, 64]}
            yield Obstacle(error, settings, "The least and the greatest value of this input.")
