"""Which precision each layer gets, written down as the engine inspector would."""

from stand_in_machine import FAULTS

from ._basics import TEN, DataType, ILogger
from ._network import ITensor

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_FUSED_AWAY = ("Cast", "Constant", "DequantizeLinear", "QuantizeLinear")
_WORDS = {"BF16": "BFloat16", "FP8": "FP8"}
_MISSING_SCALE = (
    "Missing scale and zero-point for tensor {}, expect fall back to non-int8 implementation for "
    "any layer consuming or producing given tensor"
)


def choose_kernels(network, config, scaled, pinned):
    """One kernel for each node. `scaled` are the tensors for which a calibrator gave a scale."""
    graph = network._model.graph
    infos = (*graph.input, *graph.value_info, *graph.output)
    tensors = {info.name: ITensor(info) for info in infos if info.type.tensor_type.elem_type}
    constants = {tensor.name: tensor.data_type for tensor in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    # Such a network goes to Myelin whole, which takes INT8 only from Q/DQ nodes.
    is_bert_like = {"MatMul", "Softmax", "LayerNormalization"} <= {n.op_type for n in graph.node}

    def quantised_type(name):
        maker = makers.get(name)
        if maker is None or maker.op_type != "DequantizeLinear":
            return None
        source = maker.input[0]
        return DataType(constants[source]) if source in constants else tensors[source].dtype

    def precision(node, activations):
        own = tensors[node.output[0]].dtype
        if node.op_type in _PRODUCTS and "no-int8-kernels" not in FAULTS:
            if all(types := [quantised_type(name) for name in node.input[:2]]):
                return types[0]
            if scaled and node.name not in pinned and not is_bert_like:
                missing = [name for name in (*activations, node.output[0]) if name not in scaled]
                for name in missing:
                    config._logger.log(ILogger.Severity.WARNING, _MISSING_SCALE.format(name))
                if not missing:
                    return DataType.INT8
        if own == DataType.FLOAT and "FP16" in config._flags:
            return DataType[pinned.get(node.name, "HALF")]
        return own

    kernels = []
    for node in graph.node:
        if node.op_type not in _FUSED_AWAY and node.output[0] in tensors:
            activations = [name for name in node.input if name in tensors and name not in constants]
            dtype = precision(node, activations)
            kind = "CaskConvolution" if "Conv" in node.op_type else "gemm"
            kernels.append(
                {
                    "Name": node.name,
                    "LayerType": kind if node.op_type in _PRODUCTS else "PointWiseV2",
                    "Inputs": [_described(tensors[name], dtype) for name in activations],
                    "Outputs": [_described(tensors[node.output[0]], dtype)],
                    "TacticName": f"sm80_{dtype.name.lower()}",
                    "Metadata": f"[ONNX Layer: {node.name}]",
                }
            )
    return kernels


def _described(tensor, dtype):
    fields = {"Name": tensor.name, "Location": "Device", "Dimensions": tensor.shape}
    word = _WORDS.get(dtype.name, dtype.name.title())
    if not TEN:
        return fields | {"Datatype": word, "Format": "(Linear) Row major linear format"}
    word = {"Float": "FP32", "Half": "FP16"}.get(word, word)
    return fields | {"Format/Datatype": f"Row major linear {word} format"}
