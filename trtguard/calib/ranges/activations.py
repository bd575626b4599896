"""The tensors that a calibration cache must cover, and the fewest that tell all their peaks.

TensorRT drops INT8 for any layer that reads or writes a tensor with no scale.
"""

from trtguard.model.graph import ModelGraph

_KEEP_EVERY_VALUE = ("Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze")


def activation_sources(graph: ModelGraph) -> dict[str, str]:
    """Each tensor that follows from the model's inputs, with one that holds the same values.

    Those inside a branch or a loop are left out, as onnxruntime cannot return them.
    """
    inputs = [value.name for value in graph.inputs]
    reachable = {*inputs, *graph.results}
    sources: dict[str, str] = {}
    for start in inputs:
        for name in graph.downstream(start, lambda *_: True):
            if name in reachable and name not in sources:
                maker = graph.makers.get(name)
                is_moved = maker and maker.op in _KEEP_EVERY_VALUE
                sources[name] = sources.get(maker.inputs[0], name) if maker and is_moved else name
    return sources
