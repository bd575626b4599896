"""Plug-in nodes, which only TensorRT can run, and the part of a graph that lies behind them."""

import onnx
import onnx_ir as ir

from trtguard.engine.graph.editing import inputs_of, is_constant, subgraphs_of


def is_plugin(node: ir.Node) -> bool:
    """Whether ONNX does not define the operator, so that TensorRT must find a plug-in for it."""
    return not onnx.defs.has(node.op_type, node.domain)


def unrunnable_nodes(model: ir.Model) -> set[ir.Node]:
    """The main graph's nodes that are plug-ins, hold one, or depend on one."""
    behind: set[ir.Node] = set()
    for node in model.graph:
        parts = [node, *(inner for body in subgraphs_of(node) for inner in body.all_nodes())]
        sources = (value.producer() for part in parts for value in inputs_of(part))
        if any(map(is_plugin, parts)) or not behind.isdisjoint(sources):
            behind.add(node)
    return behind


def last_runnable_values(model: ir.Model) -> list[ir.Value]:
    """The computed tensors that the unrunnable nodes read, which is where measuring must stop."""
    behind = unrunnable_nodes(model)
    read = (value for node in model.graph if node in behind for value in inputs_of(node))
    return [
        value
        for value in dict.fromkeys(read)
        if not (is_constant(value) or value.is_graph_input() or value.producer() in behind)
    ]
