"""The parser, and the network that it fills."""

import ctypes
import os

import onnx

from ._basics import TEN, DataType, LayerType, NetworkDefinitionCreationFlag, Strict

plugins = set()


def init_libnvinfer_plugins(logger, namespace):
    plugins.add("EfficientNMS_TRT")
    return True


def get_plugin_registry():
    return IPluginRegistry()


class IPluginRegistry:
    def load_library(self, plugin_path):
        """A test's library lists one plug-in, as its name."""
        listing = ctypes.CDLL(os.fsdecode(plugin_path)).getCreators
        listing.restype = ctypes.c_char_p
        plugins.add(listing().decode())


class ITensor(Strict):
    name = dtype = shape = None
    is_shape_tensor = False

    def __init__(self, info):
        tensor = info.type.tensor_type
        self.name, self.dtype = info.name, DataType(tensor.elem_type)
        self.shape = tuple(dim.dim_value or -1 for dim in tensor.shape.dim)


class ILayer(Strict):
    name = metadata = type = None
    num_outputs = 1

    def __init__(self, node, output):
        self.name, self.metadata = node.name, f"[ONNX Layer: {node.name}]"
        kinds = {"Constant": LayerType.CONSTANT, "DequantizeLinear": LayerType.DEQUANTIZE}
        self.type = kinds.get(node.op_type, LayerType.ELEMENTWISE)
        self._output = output

    def get_output(self, index):
        return self._output

    if TEN:
        precision = None

        def set_output_type(self, index, dtype):
            assert self._output.dtype == DataType.FLOAT


class INetworkDefinition(Strict):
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


class OnnxParser(Strict):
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
        known = plugins | {schema.name for schema in onnx.defs.get_all_schemas()}
        self._unknown = [node for node in graph.node if node.op_type not in known]
        self.num_errors = len(self._unknown)
        network._inputs = [ITensor(info) for info in graph.input]
        for tensor in network._inputs:
            tensor.is_shape_tensor = tensor.name in shape_tensors(graph)
        nodes = [node for node in graph.node if node.output[0] in tensors]
        network._layers = [ILayer(node, ITensor(tensors[node.output[0]])) for node in nodes]
        network.num_inputs, network.num_layers = len(network._inputs), len(network._layers)
        return not self._unknown


def shape_tensors(graph):
    return {node.input[1] for node in graph.node if node.op_type in ("Expand", "Reshape", "TopK")}
