"""Plug-in nodes, which only TensorRT can run, and the part of a graph that lies behind them."""

import functools
from collections.abc import Callable

import onnx
import onnx_ir as ir

from trtguard.engine.graph.editing import inputs_of, name_of, nodes_inside, subgraphs_of


def is_plugin(node: ir.Node) -> bool:
    """Whether ONNX does not define the operator, so that TensorRT must find a plug-in for it."""
    return not _is_defined(node.op_type, node.domain)


@functools.cache
def _is_defined(operator: str, domain: str) -> bool:
    return onnx.defs.has(operator, domain)


def unrunnable_nodes(model: ir.Model) -> set[ir.Node]:
    """The main graph's nodes that are plug-ins, hold one, or depend on one."""
    return nodes_behind(model, is_plugin)


def nodes_behind(model: ir.Model, is_start: Callable[[ir.Node], bool]) -> set[ir.Node]:
    """The main graph's nodes that pass a test, hold a node that does, or depend on one."""
    behind: set[ir.Node] = set()
    for node in model.graph:
        parts = (node, *nodes_inside(node))
        sources = (value.producer() for part in parts for value in inputs_of(part))
        if any(map(is_start, parts)) or (behind and not behind.isdisjoint(sources)):
            behind.add(node)
    return behind


def last_runnable_values(model: ir.Model) -> list[ir.Value]:
    """The computed tensors that the unrunnable nodes read, which is where measuring must stop."""
    return _read_by(model, unrunnable_nodes(model))


def remove_nodes(model: ir.Model, behind: set[ir.Node]) -> None:
    """Take out a result of `nodes_behind`. What those nodes read is returned in their place."""
    if not behind:
        return
    graph = model.graph
    kept = [value for value in graph.outputs if value.producer() not in behind]
    outputs = dict.fromkeys([*kept, *_read_by(model, behind)])
    graph.outputs.clear()
    graph.outputs.extend(outputs)
    for node in behind:
        for part in (node, *nodes_inside(node)):
            part.resize_inputs(0)
    graph.remove(behind)
    for value in list(graph.initializers.values()):
        if not value.uses() and not value.is_graph_output():
            del graph.initializers[name_of(value)]


def values_inside(nodes: set[ir.Node]) -> set[ir.Value]:
    """The nodes' results, and the tensors of the graphs that they hold."""
    parts = [part for node in nodes for part in (node, *nodes_inside(node))]
    inputs = {value for part in parts for body in subgraphs_of(part) for value in body.inputs}
    return inputs | {value for part in parts for value in part.outputs}


def runnable_part(model: ir.Model) -> ir.Model:
    """A copy of a model that ends where its plug-ins start."""
    model = model.clone()
    remove_nodes(model, unrunnable_nodes(model))
    return model


def _read_by(model: ir.Model, behind: set[ir.Node]) -> list[ir.Value]:
    parts = (part for node in model.graph if node in behind for part in (node, *nodes_inside(node)))
    read = dict.fromkeys(value for part in parts for value in inputs_of(part))
    return [
        value
        for value in read
        if (source := value.producer()) and source.graph is model.graph and source not in behind
    ]
