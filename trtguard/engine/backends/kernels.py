"""Reading TensorRT's description of an engine: the inspector's JSON, or TensorRT-RTX's build log.

Both have the same fields. The log's format is not documented, so whatever does not read as
expected gives no kernels at all, and never a part of them.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trtguard.engine.backends.job import Listing

# Each type's size in bytes, and TensorRT's words for it: "Half", or "Row major linear FP16 format".
_TYPES = {
    "fp32": (4.0, "float|fp32"),
    "fp16": (2.0, "half|fp16"),
    "bf16": (2.0, "bfloat16|bf16"),
    "fp8": (1.0, r"fp8\w*"),
    "int8": (1.0, "int8"),
    "4-bit": (0.5, "int4|fp4"),
    "byte": (1.0, "uint8|bool|e8m0"),
    "int32": (4.0, "int32"),
    "int64": (8.0, "int64"),
}
# A name may hold brackets, and TensorRT may add a word after it, such as "__gemm_from_conv1x1".
_SOURCE_NODE = re.compile(r"\[ONNX Layer: ((?:(?!\[ONNX Layer: )[^\x1e\x1f])*)\]")
_LOGGED_LAYER = re.compile(
    r"(?P<Name>.*?), LayerType: (?P<LayerType>[^,]*), Inputs: \[(?P<Inputs>.*?)\], "
    r"(?:Constants: \[(?P<Constants>.*?)\], )?Outputs: \[(?P<Outputs>.*?)"
    r"(?:, TacticName: (?P<TacticName>[^,]*).*?)?, Metadata: (?P<Metadata>.*)",
    re.DOTALL,
)
_LOGGED_TENSOR = re.compile(r"Name: (.*?), .*?Dimensions: \[([-\d,]*)\].*?Datatype: ([^,}]*)", re.S)
# Myelin, TensorRT's compiler, numbers its subgraphs and the kernels of each.
_MYELIN_SUFFIX = re.compile(r"_myl(\d+)(?=_\d+$)")
_LATER_PROFILE = re.compile(r" \[profile [1-9]\d*\]")


@dataclass(frozen=True)
class KernelTensor:
    name: str
    type: str  # A key of _TYPES, or "unknown".
    shape: tuple[int, ...]  # An axis that the profile leaves open is -1.

    @property
    def open_axes(self) -> int:
        return sum(size < 0 for size in self.shape)

    @property
    def elements(self) -> int:
        """With each open axis taken as 1."""
        return abs(math.prod(self.shape))

    @property
    def bytes_per_element(self) -> float | None:
        return _TYPES[self.type][0] if self.type in _TYPES else None


@dataclass(frozen=True)
class Kernel:
    """One step of an engine, which TensorRT calls a layer. It often does the work of several."""

    name: str
    kind: str  # Such as "CaskConvolution", or Myelin's "correlation", "gemm" and "kgen".
    tactic: str
    inputs: tuple[KernelTensor, ...]
    weights: tuple[KernelTensor, ...]  # Some releases list none.
    outputs: tuple[KernelTensor, ...]
    nodes: tuple[str, ...]  # The ONNX nodes that TensorRT says it has a part in.

    @property
    def fused_names(self) -> set[str]:
        """The names that its own is made of, as in "conv + relu" or "query+key_myl0_2"."""
        name = re.sub(r"_myl\d+_\d+$", "", self.name)
        return {name, *re.split(r" \+ | \|\| ", name), *name.split("+")}


def source_nodes(metadata: str) -> list[str]:
    """The ONNX nodes in a layer's metadata, where the parser wrote them."""
    return _SOURCE_NODE.findall(metadata)


def read_kernels(listing: Listing, profiles: int) -> list[Kernel]:
    """The kernels of the first of an engine's profiles. Empty if the listing cannot be read."""
    try:
        if listing.source == "inspector":
            layers = json.loads(listing.text, strict=False)["Layers"]
        else:
            layers = list(_logged_layers(listing.text))
        kernels = [_kernel(layer) for layer in layers]
    except (ValueError, LookupError, TypeError, AttributeError):
        return []
    return kernels[: _second_profile(kernels)] if profiles > 1 else kernels


def _logged_layers(text: str) -> Iterator[dict[str, Any]]:
    """The log's lines, in the form of the inspector's JSON."""
    for line in text.partition("\n\nI/O Tensors:")[0].split("\nName: ")[1:]:
        if not (match := _LOGGED_LAYER.fullmatch(line)):
            raise ValueError
        layer: dict[str, Any] = match.groupdict("")
        for side in ("Inputs", "Constants", "Outputs"):
            layer[side] = [
                {"Name": name, "Dimensions": json.loads(f"[{sizes}]"), "Datatype": spelt}
                for name, sizes, spelt in _LOGGED_TENSOR.findall(layer[side])
            ]
        yield layer


def _kernel(layer: dict[str, Any]) -> Kernel:
    weights = [_tensor(constant) for constant in layer.get("Constants", ())]
    if count := layer.get("Weights", {}).get("Count"):
        weights.append(KernelTensor("", _type(layer["Weights"]["Type"]), (count,)))
    return Kernel(
        layer["Name"],
        layer["LayerType"],
        layer.get("TacticName", ""),
        tuple(map(_tensor, layer["Inputs"])),
        tuple(weights),
        tuple(map(_tensor, layer["Outputs"])),
        tuple(source_nodes(layer.get("Metadata", ""))),
    )


def _tensor(fields: dict[str, Any]) -> KernelTensor:
    spelt = fields.get("Datatype") or fields.get("Format/Datatype", "")  # TensorRT 11's, and 10's.
    return KernelTensor(fields.get("Name", ""), _type(spelt), tuple(map(int, fields["Dimensions"])))


def _type(spelt: str) -> str:
    found = (name for name, (_, words) in _TYPES.items() if re.search(rf"(?i)\b({words})\b", spelt))
    return next(found, "unknown")


def _second_profile(kernels: Sequence[Kernel]) -> int:
    """Where the listing starts again. Only the names that came from the model say so."""

    def subgraph(kernel: Kernel) -> list[str]:
        return _MYELIN_SUFFIX.findall(kernel.name)

    def identity(kernel: Kernel) -> object:
        return _MYELIN_SUFFIX.sub("", kernel.name), kernel.kind, kernel.nodes

    for index, kernel in enumerate(kernels[1:], 1):
        names = (kernel.name, *(tensor.name for tensor in (*kernel.inputs, *kernel.outputs)))
        if identity(kernel) == identity(kernels[0]) or any(map(_LATER_PROFILE.search, names)):
            while (
                index > 1 and subgraph(kernel) and subgraph(kernels[index - 1]) == subgraph(kernel)
            ):
                index -= 1
            return index
    return len(kernels)
