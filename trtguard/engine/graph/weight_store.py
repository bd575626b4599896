"""Weights on disk, written once for all the graphs that are tried."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

import onnx_ir as ir

from trtguard.core.errors import file_errors
from trtguard.engine.graph.editing import SMALL_BYTES, read, tensor_of
from trtguard.engine.graph.plugins import runnable_part
from trtguard.engine.graph.sessions import Run, is_large, random_nodes, running_file

_WRITING = "a working copy of the model's weights", "write"
_PAGE = 4096  # onnxruntime maps the weights that start on a page.


class WeightStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        """Write a constant to disk, and return a tensor that refers to it there."""
        with file_errors(*_WRITING), (self._folder / "weights").open("ab") as file:
            return self._append(tensor, file)

    def keep(self, model: ir.Model) -> None:
        """Move all of a model's weights to disk."""
        with file_errors(*_WRITING), (self._folder / "weights").open("ab") as file:
            self._move(model, file)

    def running(self, model: ir.Model) -> AbstractContextManager[Run]:
        """Yield a function from a model's inputs to its outputs, as far as any plug-in."""
        return self.running_whole(runnable_part(model))

    @contextmanager
    def running_whole(self, model: ir.Model) -> Iterator[Run]:
        """As `running`, with every node left to onnxruntime. The model is of no use afterwards."""
        if not model.graph.outputs:
            yield lambda _: {}
            return
        for place, node in enumerate(random_nodes(model), 1):  # Every graph gets the same noise.
            node.attributes["seed"] = ir.AttrFloat32("seed", place)
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as own:
            path = Path(f"{own}.onnx")  # onnxruntime reads weights only below a model's folder.
            try:
                with file_errors(*_WRITING), Path(own, "weights").open("wb") as file:
                    self._move(model, file)
                    path.write_bytes(ir.serde.serialize_model(model).SerializeToString())
                with running_file(path, large=is_large(model)) as run:
                    yield run
            finally:
                path.unlink(missing_ok=True)

    def _move(self, model: ir.Model, file: IO[bytes]) -> None:
        for graph in model.graphs():
            for value in graph.initializers.values():
                value.const_value = self._append(tensor_of(value), file)

    def _append(self, tensor: ir.TensorProtocol, file: IO[bytes]) -> ir.TensorProtocol:
        if isinstance(tensor, ir.ExternalTensor) and Path(tensor.base_dir) == self._folder:
            return tensor
        if tensor.dtype is ir.DataType.STRING:
            return tensor
        loaded = ir.Tensor(read(tensor), tensor.dtype)
        if tensor.nbytes <= SMALL_BYTES:
            return loaded
        file.write(bytes(-file.tell() % _PAGE))
        offset = file.tell()
        loaded.tofile(file)
        return ir.ExternalTensor(
            Path(file.name).relative_to(self._folder).as_posix(),
            offset,
            tensor.nbytes,
            tensor.dtype,
            shape=ir.Shape(tensor.shape.numpy()),
            name=tensor.name or "weight",
            base_dir=self._folder,
        )
