"""The ai.onnx.ml operators that skl2onnx writes, computed as onnxruntime computes them."""

from itertools import combinations
from typing import Any

import numpy as np
import onnx_ir as ir

from trtguard.engine.graph.editing import FLOAT, Array
from trtguard.engine.passes.lowering.interface import NodeWriter, Rules, rank_of

_INT32, _INT64 = ir.DataType.INT32, ir.DataType.INT64


def _floats(numbers: Any) -> Array:
    return np.asarray(numbers, np.float32)


def _rows(w: NodeWriter, x: ir.Value) -> ir.Value:
    """The input as float rows. A vector is one row."""
    return w.op("Unsqueeze", w.cast(x, FLOAT), [0]) if rank_of(x) == 1 else w.cast(x, FLOAT)


def _linear(w: NodeWriter, x: ir.Value, weights: Array, bias: Any) -> ir.Value:
    return w.op("Gemm", x, _floats(weights), _floats(bias), transB=1)


def _transformed(w: NodeWriter, scores: ir.Value) -> ir.Value:
    transform = w.get("post_transform", "NONE")
    if transform == "SOFTMAX":
        return w.op("Softmax", scores, axis=1)
    return w.op({"NONE": "Identity", "LOGISTIC": "Sigmoid"}[transform], scores)


def _scaler(w: NodeWriter, x: ir.Value) -> ir.Value:
    centred = w.op("Sub", w.cast(x, FLOAT), _floats(w.get("offset", 0)))
    return w.op("Mul", centred, _floats(w.get("scale", 1)))


def _normalizer(w: NodeWriter, x: ir.Value) -> ir.Value:
    x, kind = w.cast(x, FLOAT), w.get("norm", "MAX")
    norm = w.op({"MAX": "ReduceMax", "L1": "ReduceL1", "L2": "ReduceL2"}[kind], x, [-1])
    return w.op("Div", x, w.op("Where", w.op("Equal", norm, _floats(0)), _floats(1), norm))


def _binarizer(w: NodeWriter, x: ir.Value) -> ir.Value:
    above = w.op("Greater", w.cast(x, FLOAT), _floats(w.get("threshold", 0)))
    return w.cast(above, x.dtype or FLOAT)


def _imputer(w: NodeWriter, x: ir.Value) -> ir.Value:
    if values := w.get("imputed_value_floats"):
        missing = w.get("replaced_value_float", 0)
    else:
        values, missing = (
            w.node.attributes["imputed_value_int64s"].value,
            w.get("replaced_value_int64", 0),
        )
    gaps = w.op("IsNaN", x) if np.isnan(missing) else w.op("Equal", x, w.like(missing, x))
    return w.op("Where", gaps, w.like(values, x), x)


def _feature_extractor(w: NodeWriter, x: ir.Value, indices: ir.Value) -> ir.Value | None:
    if x.dtype is ir.DataType.STRING:
        return None
    picked = w.op("Gather", x, w.op("Reshape", indices, [-1]), axis=-1)
    return w.op("Unsqueeze", picked, [0]) if rank_of(x) == 1 else picked


def _feature_vectorizer(w: NodeWriter, *inputs: ir.Value) -> ir.Value:
    parts = []
    for x, width in zip(inputs, w.get("inputdimensions"), strict=True):
        part = w.op("Flatten", _rows(w, x))
        if x.shape is None or list(x.shape[1:]) != [width]:
            part = w.op("Slice", w.op("Pad", part, [0, 0, 0, width]), [0], [width], [1])
        parts.append(part)
    return w.op("Concat", *parts, axis=1)


def _one_hot(w: NodeWriter, x: ir.Value) -> ir.Value:
    categories = list(w.get("cats_int64s"))
    return w.cast(w.op("Equal", w.op("Unsqueeze", w.cast(x, _INT64), [-1]), categories), FLOAT)


def _label_encoder(w: NodeWriter, x: ir.Value) -> ir.Value:
    keys, values = _listed(w, "keys"), _listed(w, "values")
    default = (
        w.get("default_float", -0.0) if values.dtype.kind == "f" else w.get("default_int64", -1)
    )
    if (tensor := w.get("default_tensor")) is not None:
        default = tensor.numpy().item()
    column = w.op("Unsqueeze", x, [-1])
    found = w.op("Equal", column, keys)
    if np.isnan(keys).any():
        found = w.op("Or", found, w.op("And", w.op("IsNaN", column), np.isnan(keys)))
    # Each value's place among the keys, counted from 1, or 0 for the default.
    places = w.op("Mul", w.cast(found, _INT32), np.arange(1, len(keys) + 1, dtype=np.int32))
    table = np.array([default, *values], values.dtype)
    return w.op("Gather", table, w.op("ReduceMax", places, [-1], keepdims=0))


def _listed(w: NodeWriter, what: str) -> Array:
    """A LabelEncoder's keys or values. Raises for strings, which TensorRT has no type for."""
    if (tensor := w.get(f"{what}_tensor")) is not None and not tensor.dtype.is_string():
        return np.asarray(tensor.numpy())
    if floats := w.get(f"{what}_floats"):
        return _floats(floats)
    return np.array(w.node.attributes[f"{what}_int64s"].value, np.int64)


def _linear_regressor(w: NodeWriter, x: ir.Value) -> ir.Value:
    weights = _floats(w.get("coefficients")).reshape(w.get("targets", 1), -1)
    return _transformed(w, _linear(w, _rows(w, x), weights, w.get("intercepts") or [0]))


def _linear_classifier(w: NodeWriter, x: ir.Value) -> list[ir.Value] | None:
    labels, bias = list(w.get("classlabels_ints")), w.get("intercepts")
    scores = _linear(w, _rows(w, x), _floats(w.get("coefficients")).reshape(len(bias), -1), bias)
    if len(bias) > 1:
        best = w.op("ArgMax", scores, axis=1, keepdims=0)
        return [w.op("Gather", labels, best), _transformed(w, scores)]
    if len(labels) != 2 or w.get("post_transform", "NONE") != "NONE":
        return None  # Runtimes disagree on the second score.
    positive = w.op("Reshape", w.op("Greater", scores, _floats(0)), [-1])
    both = w.op("Concat", w.op("Sub", _floats(1), scores), scores, axis=1)
    return [w.op("Where", positive, labels[1:], labels[:1]), both]


def _kernel_scores(w: NodeWriter, x: ir.Value, weights: Array) -> ir.Value:
    """A support vector machine's decisions. `weights` has a column for each support vector."""
    vectors = _floats(w.get("support_vectors")).reshape(weights.shape[1], -1)
    kernel, (gamma, term, degree) = w.get("kernel_type", "LINEAR"), w.get("kernel_params", (0,) * 3)
    if kernel == "LINEAR":
        return _linear(w, x, weights.astype(np.float64) @ vectors, w.get("rho"))
    if kernel == "RBF":
        # About the vectors' centre, so that the squares below are small and cancel little.
        centre = vectors.mean(axis=0)
        x, vectors = w.op("Sub", x, centre), vectors - centre
        products = _linear(w, x, 2 * gamma * vectors, -gamma * (vectors**2).sum(axis=1))
        squares = w.op("Mul", w.op("ReduceSumSquare", x, [1]), _floats(gamma))
        values = w.op("Exp", w.op("Sub", products, squares))
    elif kernel == "POLY":
        values = w.op("Pow", _linear(w, x, gamma * vectors, [term]), _floats(degree))
    else:
        values = w.op("Tanh", _linear(w, x, gamma * vectors, [term]))
    return _linear(w, values, weights, w.get("rho"))


def _svm_regressor(w: NodeWriter, x: ir.Value) -> ir.Value | None:
    if w.get("post_transform", "NONE") != "NONE":
        return None
    x, weights = _rows(w, x), _floats(w.get("coefficients"))[None]
    has_vectors = w.get("n_supports", 0)
    y = _kernel_scores(w, x, weights) if has_vectors else _linear(w, x, weights, w.get("rho")[:1])
    if w.get("one_class"):
        return w.op("Where", w.op("Greater", y, _floats(0)), _floats(1), _floats(-1))
    return y


def _svm_classifier(w: NodeWriter, x: ir.Value) -> list[ir.Value] | None:
    """Each pair of classes has a decision, and the class that wins the most is the label."""
    if w.get("prob_a") or w.get("post_transform", "NONE") != "NONE":
        return None  # Its probabilities come from an iteration of no fixed length.
    labels, counts = list(w.get("classlabels_ints")), w.get("vectors_per_class")
    owners, pairs = (
        np.repeat(np.arange(len(counts)), counts),
        list(combinations(range(len(counts)), 2)),
    )
    duals = _floats(w.get("coefficients")).reshape(len(counts) - 1, -1)
    weights = np.array([duals[j - 1] * (owners == i) + duals[i] * (owners == j) for i, j in pairs])
    scores = _kernel_scores(w, _rows(w, x), weights)
    positive = w.cast(w.op("Greater", scores, _floats(0)), _INT32)
    first, second = np.eye(len(counts), dtype=np.int32)[np.array(pairs).T]
    won = w.op("Mul", w.op("Unsqueeze", positive, [2]), first - second)
    votes = w.op("Add", w.op("ReduceSum", won, [1], keepdims=0), second.sum(0, np.int32))
    label = w.op("Gather", labels, w.op("ArgMax", w.cast(votes, FLOAT), axis=1, keepdims=0))
    return [
        label,
        w.op("Concat", w.op("Neg", scores), scores, axis=1) if len(pairs) == 1 else scores,
    ]


def _zip_map(w: NodeWriter, x: ir.Value) -> ir.Value:
    """The scores as they are, with a column for each class, in place of a map for each row."""
    scores = w.op("Identity", x)
    classes = len(w.get("classlabels_int64s") or w.get("classlabels_strings"))
    scores.type, scores.shape = ir.TensorType(FLOAT), ir.Shape([None, classes])
    return scores


ZIP_MAP: Rules = {("ai.onnx.ml", "ZipMap"): _zip_map}
RULES: Rules = {
    **ZIP_MAP,
    ("ai.onnx.ml", "ArrayFeatureExtractor"): _feature_extractor,
    ("ai.onnx.ml", "Binarizer"): _binarizer,
    ("ai.onnx.ml", "FeatureVectorizer"): _feature_vectorizer,
    ("ai.onnx.ml", "Imputer"): _imputer,
    ("ai.onnx.ml", "LabelEncoder"): _label_encoder,
    ("ai.onnx.ml", "LinearClassifier"): _linear_classifier,
    ("ai.onnx.ml", "LinearRegressor"): _linear_regressor,
    ("ai.onnx.ml", "Normalizer"): _normalizer,
    ("ai.onnx.ml", "OneHotEncoder"): _one_hot,
    ("ai.onnx.ml", "SVMClassifier"): _svm_classifier,
    ("ai.onnx.ml", "SVMRegressor"): _svm_regressor,
    ("ai.onnx.ml", "Scaler"): _scaler,
}
