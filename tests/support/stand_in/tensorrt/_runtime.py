"""Loading, inspecting and running a plan."""

import ctypes
import json
import pickle

import numpy as np
import onnx
from stand_in_machine import FAULTS, memory, note

from ._basics import (
    TEN,
    ILogger,
    IOutputAllocator,
    LayerInformationFormat,
    Strict,
    TensorIOMode,
    TensorLocation,
)
from ._network import ITensor, plugins, shape_tensors

_BF16, _FLOAT = onnx.TensorProto.BFLOAT16, onnx.TensorProto.FLOAT


class Runtime(Strict):
    engine_host_code_allowed = False

    def __init__(self, logger):
        assert isinstance(logger, ILogger)

    def deserialize_cuda_engine(self, serialized_engine):
        plan = pickle.loads(serialized_engine)
        is_refused = plan.pop("has_host_code") and not self.engine_host_code_allowed
        return None if is_refused else ICudaEngine(**plan)


class EngineInspector(Strict):
    def __init__(self, engine):
        self._engine = engine

    def get_engine_information(self, format):
        assert format == LayerInformationFormat.JSON
        first = self._engine._kernels
        later = [
            kernel | {"Name": f"{kernel['Name']} [profile {index}]"}
            for index in range(1, self._engine.num_optimization_profiles)
            for kernel in first
        ]
        tensors = "Bindings" if TEN else "I/O Tensors"
        text = json.dumps({"Layers": [*first, *later], tensors: []})
        return text[:-9] if "mute-inspector" in FAULTS else text


class ICudaEngine(Strict):
    num_io_tensors = num_optimization_profiles = 0

    def __init__(self, model, profiles, kernels, is_wrong):
        self._model, self._profiles = onnx.load_from_string(model), profiles
        self._kernels, self._is_wrong, graph = kernels, is_wrong, self._model.graph
        self._on_host = shape_tensors(graph)
        self._inputs = [info.name for info in graph.input]
        self._tensors = {info.name: ITensor(info) for info in (*graph.output, *graph.input)}
        self._sized_by_data = set()
        for node in graph.node:
            if node.op_type == "NonZero" or self._sized_by_data.intersection(node.input):
                self._sized_by_data.update(node.output)
        self.num_io_tensors, self.num_optimization_profiles = len(self._tensors), len(profiles)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_dtype(self, name):
        return self._tensors[name].dtype

    def get_tensor_location(self, name):
        return TensorLocation.HOST if name in self._on_host else TensorLocation.DEVICE

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def get_tensor_profile_shape(self, name, profile_index):
        return self._profiles[profile_index].get(name) or [self._tensors[name].shape] * 3

    def create_engine_inspector(self):
        return EngineInspector(self)

    def create_execution_context(self):
        return IExecutionContext(self)


class IExecutionContext(Strict):
    def __init__(self, engine):
        self._engine, self._session, self._profile = engine, _session(engine._model), 0
        self._shapes, self._addresses, self._allocators = {}, {}, {}

    def set_optimization_profile_async(self, profile_index, stream_handle):
        self._profile, self._shapes = profile_index, {}
        note("profile", index=profile_index)
        return True

    def set_input_shape(self, name, shape):
        low, _, high = self._engine.get_tensor_profile_shape(name, self._profile)
        self._shapes[name] = tuple(shape)
        return all(a <= b <= c for a, b, c in zip(low, shape, high, strict=True))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def set_output_allocator(self, name, output_allocator):
        assert isinstance(output_allocator, IOutputAllocator) and output_allocator._initialised
        self._allocators[name] = output_allocator
        return True

    def get_tensor_shape(self, name):
        shape = self._run([name])[0].shape
        return (*shape[:-1], -1) if name in self._engine._sized_by_data else shape

    def execute_async_v3(self, stream_handle):
        assert type(stream_handle) is int
        names = [name for name in self._engine._tensors if name not in self._engine._inputs]
        for name, array in zip(names, self._run(names), strict=True):
            array = array.astype(self._type(name))
            data = (array[..., ::-1] if self._engine._is_wrong else array).tobytes()
            address = self._addresses[name]
            if allocator := self._allocators.get(name):
                address = allocator.reallocate_output_async(name, address, len(data), 256, 7)
                allocator.notify_shape(name, array.shape)
            if address not in memory:
                return False
            memoryview(memory[address])[: len(data)] = data
        return True

    def _type(self, name):
        return onnx.helper.tensor_dtype_to_np_dtype(self._engine.get_tensor_dtype(name).value)

    def _run(self, names):
        return self._session.run(names, {n: self._read(n) for n in self._engine._inputs})

    def _read(self, name):
        dtype, address = self._type(name), self._addresses[name]
        count = int(np.prod(self._shapes[name]))
        if name in self._engine._on_host:
            assert address not in memory, "A shape tensor must be in host memory."
            data = ctypes.string_at(address, count * dtype.itemsize)
        else:
            data = bytes(memory[address])
        array = np.frombuffer(data, dtype, count).reshape(self._shapes[name])
        return array.astype(np.float32) if dtype.name == "bfloat16" else array


def _session(model):
    """onnxruntime has few BF16 kernels, so here BF16 is computed as FP32."""
    import onnxruntime

    graph = model.graph
    for node in graph.node:
        if node.op_type in plugins:  # Here every plug-in passes its first input on.
            node.op_type = "Identity"
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == _BF16:
                attribute.i = _FLOAT
    for info in (*graph.input, *graph.value_info, *graph.output):
        if info.type.tensor_type.elem_type == _BF16:
            info.type.tensor_type.elem_type = _FLOAT
    for tensor in (tensor for tensor in graph.initializer if tensor.data_type == _BF16):
        widened = onnx.numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(onnx.numpy_helper.from_array(widened, tensor.name))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
