"""A strict stand-in for TensorRT 10 and 11, which cannot be installed without a GPU machine.

It refuses whatever NVIDIA's documentation rules out, and copies the traps too: it swallows a
calibrator's exceptions and takes back the cache's memory. Its "plan" is the graph, which
onnxruntime runs. A test checks each public name here against the real bindings.
"""

import contextlib
import ctypes
import enum
import os
import pickle
import signal
import struct
import time

import numpy as np
import onnx
from cuda.bindings.driver import _FAULT, _memory, _note

__version__ = os.environ["STAND_IN_VERSION"]
_TEN = __version__.startswith("10.")

DataType = enum.Enum(
    "DataType", {"FLOAT": 1, "INT8": 3, "INT32": 6, "INT64": 7, "BOOL": 9, "HALF": 10}
)
LayerType = enum.Enum("LayerType", "CONSTANT ELEMENTWISE")
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
TensorLocation = enum.Enum("TensorLocation", "DEVICE HOST")
TensorIOMode = enum.Enum("TensorIOMode", "INPUT OUTPUT")
NetworkDefinitionCreationFlag = enum.IntEnum(
    "NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1 if _TEN else 0}
)
BuilderFlag = enum.Enum("BuilderFlag", "TF32" + " FP16 INT8 OBEY_PRECISION_CONSTRAINTS" * _TEN)


def nptype(dtype):
    return onnx.helper.tensor_dtype_to_np_dtype(dtype.value).type


_plugins = set()


def init_libnvinfer_plugins(logger, namespace):
    _plugins.add("EfficientNMS_TRT")
    return True


def get_plugin_registry():
    return IPluginRegistry()


class IPluginRegistry:
    def load_library(self, plugin_path):
        """A test's library lists one plug-in, as its name."""
        listing = ctypes.CDLL(os.fsdecode(plugin_path)).getCreators
        listing.restype = ctypes.c_char_p
        _plugins.add(listing().decode())


class _Base:
    def __init__(self):
        self._initialised = True


class ILogger(_Base):
    Severity = enum.IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING", start=0)


if _TEN:

    class IInt8EntropyCalibrator2(_Base):
        pass


class _Strict:
    """pybind11 objects take no attribute that they do not have."""

    def __setattr__(self, name, value):
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(name)
        super().__setattr__(name, value)


class ITensor(_Strict):
    name = dtype = shape = None
    is_shape_tensor = False

    def __init__(self, info):
        tensor = info.type.tensor_type
        self.name, self.dtype = info.name, DataType(tensor.elem_type)
        self.shape = tuple(dim.dim_value or -1 for dim in tensor.shape.dim)


class ILayer(_Strict):
    name = metadata = type = None
    num_outputs = 1

    def __init__(self, node, output):
        self.name, self.metadata = node.name, f"[ONNX Layer: {node.name}]"
        self.type = LayerType.CONSTANT if node.op_type == "Constant" else LayerType.ELEMENTWISE
        self._output = output

    def get_output(self, index):
        return self._output

    if _TEN:
        precision = None

        def set_output_type(self, index, dtype):
            assert self._output.dtype == DataType.FLOAT


class INetworkDefinition(_Strict):
    num_inputs = num_layers = 0

    def __init__(self, flags):
        self._strong = bool(flags >> NetworkDefinitionCreationFlag.STRONGLY_TYPED & 1)

    def get_input(self, index):
        return self._inputs[index]

    def get_layer(self, index):
        return self._layers[index]


class ParserError:
    def __init__(self, node):
        self._node = node

    def node_name(self):
        return self._node.name

    def node_operator(self):
        return self._node.op_type

    def desc(self):
        return 'creator && "Plugin not found, are the plugin name, version, and namespace correct?"'


class OnnxParser(_Strict):
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def get_error(self, index):
        return ParserError(self._unknown[index])

    def parse_from_file(self, model):
        network = self._network
        network._model = onnx.shape_inference.infer_shapes(onnx.load(os.fsdecode(model)))
        graph = network._model.graph
        tensors = {info.name: info for info in (*graph.value_info, *graph.output)}
        known = _plugins | {schema.name for schema in onnx.defs.get_all_schemas()}
        self._unknown = [node for node in graph.node if node.op_type not in known]
        self.num_errors = len(self._unknown)
        network._inputs = [ITensor(info) for info in graph.input]
        for tensor in network._inputs:
            tensor.is_shape_tensor = tensor.name in _shape_tensors(graph)
        nodes = [node for node in graph.node if node.output[0] in tensors]
        network._layers = [ILayer(node, ITensor(tensors[node.output[0]])) for node in nodes]
        network.num_inputs, network.num_layers = len(network._inputs), len(network._layers)
        return not self._unknown


def _shape_tensors(graph):
    return {node.input[1] for node in graph.node if node.op_type in ("Expand", "Reshape", "TopK")}


class IOptimizationProfile(_Strict):
    def __init__(self):
        self._shapes, self._values = {}, {}

    def set_shape_input(self, input, min, opt, max):
        self._values[input] = (tuple(min), tuple(opt), tuple(max))

    def set_shape(self, input, min, opt, max):
        if not all(a <= b <= c for a, b, c in zip(min, opt, max, strict=True)):
            raise ValueError("Shapes provided were inconsistent")
        self._shapes[input] = (tuple(min), tuple(opt), tuple(max))


class IBuilderConfig(_Strict):
    def __init__(self):
        self._flags, self._profile, self._calibration_profile, self._pool = set(), {}, {}, None
        self._values = {}

    def set_flag(self, flag):
        self._flags.add(BuilderFlag(flag).name)

    def set_memory_pool_limit(self, pool, pool_size):
        self._pool = pool_size

    def add_optimization_profile(self, profile):
        self._profile, self._values = profile._shapes, profile._values
        return 0

    if _TEN:
        int8_calibrator = None

        def set_calibration_profile(self, profile):
            self._calibration_profile = profile._shapes
            return True


class Builder(_Strict):
    def __init__(self, logger):
        assert isinstance(logger, ILogger) and logger._initialised
        self._logger = logger

    def create_network(self, flags=0):
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        if _FAULT == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if _FAULT == "hang":
            _note("hang")
            time.sleep(600)
        try:
            _check(network, config)
        except AssertionError as error:
            self._logger.log(ILogger.Severity.ERROR, str(error))
            return None
        pinned = [layer for layer in network._layers if getattr(layer, "precision", None)]
        _note(
            "build",
            flags=sorted(config._flags),
            strong=network._strong,
            pool=config._pool,
            profile=config._profile,
            values=config._values,
            process=os.getpid(),
            pinned={layer.name: layer.precision.name for layer in pinned},
            operators=sorted({node.op_type for node in network._model.graph.node}),
        )
        return memoryview(pickle.dumps((network._model.SerializeToString(), config._profile)))


def _check(network, config):
    assert _FAULT != "no-tactic", "Could not find any implementation for node conv."
    assert _TEN or network._strong, "Only strongly typed networks exist."
    assert not (network._strong and config._flags), "A strongly typed network takes no such flag."
    for tensor in network._inputs:
        assert -1 not in tensor.shape or tensor.name in config._profile, "No profile is defined."
        assert tensor.is_shape_tensor == (tensor.name in config._values), "It sets no shape."
    explicit = any(node.op_type == "QuantizeLinear" for node in network._model.graph.node)
    if "INT8" in config._flags and not explicit:
        assert config.int8_calibrator, "Calibration failure occurred with no scaling factors."
        _calibrate(network, config, config.int8_calibrator)


def _calibrate(network, config, calibrator):
    assert isinstance(calibrator, IInt8EntropyCalibrator2) and calibrator._initialised
    assert calibrator.get_batch_size() == 1, "An explicit-batch network calibrates in ones."
    header = "TRT-{}{:0>2}{:0>2}-EntropyCalibration2".format(*__version__.split("."))
    if cache := calibrator.read_calibration_cache():
        assert bytes(cache).decode().splitlines()[0] == header, "The cache has another header."
        _note("read-cache")
        return
    inputs = network._inputs[::-1]  # No order is promised.
    profile = config._calibration_profile or config._profile
    shapes = {t.name: profile[t.name][1] if t.name in profile else t.shape for t in inputs}
    peaks, batches = dict.fromkeys(shapes, 0.0), 0
    while not (_FAULT == "stops-early" and batches == 2):
        pointers = None
        with contextlib.suppress(Exception):
            pointers = calibrator.get_batch([tensor.name for tensor in inputs])
        if not pointers:
            break
        batches += 1
        for tensor, pointer in zip(inputs, pointers, strict=True):
            assert type(pointer) is int and pointer in _memory, "That is no device pointer."
            array = np.frombuffer(_memory[pointer], nptype(tensor.dtype))
            assert array.size == np.prod(shapes[tensor.name]), "The batch has another shape."
            peaks[tensor.name] = max(peaks[tensor.name], float(np.abs(array).max()))
    _note("calibrate", batches=batches, peaks=peaks)
    if _FAULT == "zero-scale":
        peaks = dict.fromkeys(peaks, 0.0)
    scales = (f"{name}: {struct.pack('>f', peak / 127).hex()}" for name, peak in peaks.items())
    with memoryview("\n".join([header, *scales, ""]).encode()) as view:
        calibrator.write_calibration_cache(view)


class Runtime(_Strict):
    def __init__(self, logger):
        assert isinstance(logger, ILogger)

    def deserialize_cuda_engine(self, serialized_engine):
        return ICudaEngine(*pickle.loads(serialized_engine))


class ICudaEngine(_Strict):
    num_io_tensors = 0

    def __init__(self, model, profile):
        import onnxruntime

        proto = onnx.load_from_string(model)
        graph = proto.graph
        for node in graph.node:
            if node.op_type in _plugins:  # Here every plug-in passes its first input on.
                node.op_type = "Identity"
        model = proto.SerializeToString()
        self._session, self._profile = onnxruntime.InferenceSession(model), profile
        self._on_host = _shape_tensors(graph)
        self._inputs = [info.name for info in graph.input]
        self._tensors = {info.name: ITensor(info) for info in (*graph.output, *graph.input)}
        self.num_io_tensors = len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_dtype(self, name):
        return self._tensors[name].dtype

    def get_tensor_location(self, name):
        return TensorLocation.HOST if name in self._on_host else TensorLocation.DEVICE

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def create_execution_context(self):
        return IExecutionContext(self)


class IExecutionContext(_Strict):
    def __init__(self, engine):
        self._engine, self._shapes, self._addresses = engine, {}, {}

    def set_input_shape(self, name, shape):
        low, _, high = self._engine._profile.get(name) or [self._engine._tensors[name].shape] * 3
        self._shapes[name] = tuple(shape)
        return all(a <= b <= c for a, b, c in zip(low, shape, high, strict=True))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return memory in _memory

    def get_tensor_shape(self, name):
        return self._run([name])[0].shape

    def execute_async_v3(self, stream_handle):
        assert type(stream_handle) is int
        names = [name for name in self._engine._tensors if name not in self._engine._inputs]
        for name, array in zip(names, self._run(names), strict=True):
            data = (array[..., ::-1] if _FAULT == "wrong-results" else array).tobytes()
            memoryview(_memory[self._addresses[name]])[: len(data)] = data
        return True

    def _run(self, names):
        return self._engine._session.run(names, {n: self._read(n) for n in self._engine._inputs})

    def _read(self, name):
        dtype, address = (
            np.dtype(nptype(self._engine.get_tensor_dtype(name))),
            self._addresses[name],
        )
        count = int(np.prod(self._shapes[name]))
        if name in self._engine._on_host:
            assert address not in _memory, "A shape tensor must be in host memory."
            data = ctypes.string_at(address, count * dtype.itemsize)
        else:
            data = bytes(_memory[address])
        return np.frombuffer(data, dtype, count).reshape(self._shapes[name])
