"""Running graphs in onnxruntime on the CPU, and writing them to disk."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx_ir as ir

from trtguard.core.errors import BuildError, UsageError, file_errors
from trtguard.engine.graph.editing import Array, inputs_of, name_of, read, tensor_of, values_of

Tensors = dict[str, Array]
Run = Callable[[Tensors], Tensors]

# Protobuf stops at 2 GiB. Past this, weights go to a side file.
_MOST_INLINE_BYTES = 1_900_000_000
# Past this, onnxruntime maps weights from disk and may not make packed copies of them.
_LARGE_BYTES = 1_000_000_000
_FLOAT_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def weight_bytes(model: ir.Model) -> int:
    values = (value for graph in model.graphs() for value in graph.initializers.values())
    return sum(tensor_of(value).nbytes for value in values)


def is_large(model: ir.Model) -> bool:
    return weight_bytes(model) > _LARGE_BYTES


def needs_side_file(model: ir.Model) -> bool:
    return weight_bytes(model) > _MOST_INLINE_BYTES


def write(model: ir.Model, path: Path, *, side_file: bool = False) -> None:
    """Save a model in one file, or with `<path>.data` if asked to or if it is over 2 GB."""
    model = model.clone()
    side_file = side_file or needs_side_file(model)
    for graph in model.graphs():
        for value in graph.initializers.values():
            if not side_file and isinstance(value.const_value, ir.ExternalTensor):
                value.const_value = ir.Tensor(read(value.const_value))
    data = f"{path.name}.data" if side_file else None
    with file_errors(path.name, "write"):
        # Shapes and axes must stay in the graph. Weights are aligned so that they can be mapped.
        ir.save(model, path, "protobuf", data, size_threshold_bytes=1024, alignment=4096)


def expose(model: ir.Model, names: Sequence[str]) -> ir.Model:
    """A copy of a model that also returns the named tensors."""
    model = model.clone()
    values = {value.name: value for value in values_of(model.graph)}
    model.graph.outputs.extend(
        values[name] for name in dict.fromkeys(names) if not values[name].is_graph_output()
    )
    return model


def random_nodes(model: ir.Model) -> list[ir.Node]:
    nodes = model.graph.all_nodes()
    return [node for node in nodes if node.op_type.startswith("Random") and not node.domain]


def loads_in_onnxruntime(path: Path, *, large: bool) -> bool:
    try:
        with running_file(path, large=large):
            return True
    except BuildError:
        return False


@contextmanager
def running_file(path: Path, *, large: bool) -> Iterator[Run]:
    from trtguard.core.inference import open_session  # Checking a model seldom needs onnxruntime.

    entries = {
        # Its own INT8 kernels saturate on some CPUs, and compute what TensorRT does not.
        "session.disable_quant_qdq": "1",
        "session.disable_prepacking": str(int(large)),
    }
    disabled = ["ConstantFolding"] if large else []
    try:
        sessions = [
            open_session(
                path, trust_axis_names=False, entries=entries, disabled_optimizers=disabled
            )
        ]
    except Exception as error:  # onnxruntime's errors share no base class.
        raise BuildError(
            f"onnxruntime cannot load the model{_culprit(error)}, so its accuracy cannot be "
            "measured. Check it with onnx.checker, and export it again with standard operators."
        ) from None
    names = [output.name for output in sessions[0].get_outputs()]
    types = {each.name: _FLOAT_TYPES.get(each.type) for each in sessions[0].get_inputs()}

    def run(given: Mapping[str, Array]) -> Tensors:
        # A prepared model has float32 in the places where the user's has other floats.
        feeds = {name: np.asarray(given[name], dtype) for name, dtype in types.items()}
        try:
            return dict(zip(names, map(np.asarray, sessions[0].run(names, feeds)), strict=True))
        except Exception as error:
            shapes = ", ".join(f"{name} {list(feed.shape)}" for name, feed in feeds.items())
            raise UsageError(
                f"The model fails{_culprit(error)} on samples of shape {shapes}. Check that the "
                "data has the shapes and the range of values that the model takes."
            ) from None

    try:
        yield run
    finally:
        sessions.clear()  # `run` outlives the block, and must not keep the weights loaded.


def evaluate_node(node: ir.Node, model: ir.Model) -> Array | None:
    """The result of a node whose inputs are constants, or None if onnxruntime cannot give it."""
    from trtguard.core.inference import open_session

    copies = {
        value: ir.val(name_of(value), const_value=ir.Tensor(read(tensor_of(value))))
        for value in inputs_of(node)
    }
    inputs = [None if value is None else copies[value] for value in node.inputs]
    alone = ir.Node(node.domain, node.op_type, inputs, list(node.attributes.values()))
    graph = ir.Graph(
        [],
        alone.outputs,
        nodes=[alone],
        initializers=list(copies.values()),
        opset_imports=model.opset_imports,
        name="constant",
    )
    try:
        proto = ir.serde.serialize_model(ir.Model(graph, ir_version=model.ir_version))
        (result,) = open_session(proto.SerializeToString(), threads=1).run(None, {})
    except Exception:
        return None
    return result if isinstance(result, np.ndarray) and result.dtype.kind in "biuf" else None


def _culprit(error: Exception) -> str:
    """The operator that an error names. The rest of its text may quote data."""
    patterns = r"running (\w+) node", r"implementation for (\w+)", r"Op \((\w+)\)", r"\((\w+)\) in"
    matches = (re.search(pattern, str(error)) for pattern in patterns)
    return next((f" at a {match[1]} node" for match in matches if match), "")
