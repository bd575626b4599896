"""An engine's account: which of the model's layers its kernels run in which precision."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from trtguard.core.engine_account import EngineAccount, LayerAccount
from trtguard.core.record import QUANTISED, Precision
from trtguard.engine.backends.job import Listing, Profiles
from trtguard.engine.backends.kernels import Kernel, read_kernels

_Found = Precision | Literal["unknown"]
_PRECISIONS: dict[str, Precision] = {name: name for name in get_args(Precision)}
# In the kind or the tactic of a kernel that convolves or multiplies matrices.
_MULTIPLIES = re.compile(r"conv|correlation|gemm|matrixmultiply", re.IGNORECASE)
# Myelin names a fusion after its steps, each by four letters: "__myl_CorrSiluAdd".
_FUSED_PRODUCT = re.compile(r"__myl_\w*?(Fc|Corr|Deco)(?![a-z])|_gemm_mha")
_FLOAT_TACTIC = re.compile(r"_(f16f16|bf16bf16|f32f32)_(f16|bf16|f32|tf32)")
_LAUNCHES_NOTHING = ("Constant", "NoOp", "reshape")


def make_account(
    precision: Precision,
    listings: Sequence[Listing],
    macs: Mapping[str, float],
    profiles: Profiles,
    warnings: tuple[str, ...] = (),
) -> EngineAccount:
    """The account of the first listing that tells anything. It describes the first profile.

    A layer that no kernel can be matched with is "unknown", and counts as neither INT8 nor FP8.
    """
    for listing in listings:
        kernels = list(filter(_is_launched, read_kernels(listing, len(profiles))))
        layers = _layer_precisions(kernels, macs)
        if not kernels or (layers and set(layers.values()) == {"unknown"}):
            continue
        return EngineAccount(
            precision=precision,
            source=listing.source,
            int8_share=_share(layers, macs, "int8"),
            fp8_share=_share(layers, macs, "fp8"),
            kernels=len(kernels),
            activation_bytes=_activation_bytes(kernels, macs, profiles),
            layers=tuple(LayerAccount(name=name, precision=each) for name, each in layers.items()),
            warnings=warnings,
        )
    return EngineAccount(precision=precision, source="unknown", warnings=warnings)


def _share(layers: Mapping[str, _Found], macs: Mapping[str, float], wanted: str) -> float | None:
    work = sum(macs[name] for name, precision in layers.items() if precision == wanted)
    return round(work / (sum(macs.values()) or 1), 6) if macs else None


def _is_launched(kernel: Kernel) -> bool:
    """Whether a step is work for the GPU, and not a wait, a jump or arithmetic on one size."""
    has_result = any(t.elements > 1 or t.open_axes or t.type in _PRECISIONS for t in kernel.outputs)
    return kernel.kind not in _LAUNCHES_NOTHING and (has_result or kernel.kind == "kgen")


def _multiplies(kernel: Kernel) -> bool:
    is_named = _FUSED_PRODUCT.match(kernel.name)
    return bool(is_named or _MULTIPLIES.search(f"{kernel.kind} {kernel.tactic}"))


def _layer_precisions(kernels: Sequence[Kernel], macs: Mapping[str, float]) -> dict[str, _Found]:
    named, mentioned = defaultdict[str, list[Kernel]](list), defaultdict[str, list[Kernel]](list)
    for kernel in kernels:
        for name in kernel.nodes:
            mentioned[name].append(kernel)
        for name in kernel.fused_names if _multiplies(kernel) else ():
            if not kernel.nodes or name in kernel.nodes:
                named[name].append(kernel)
    return {name: _layer_precision(named[name] or mentioned[name]) for name in macs}


def _layer_precision(kernels: Sequence[Kernel]) -> _Found:
    """What one layer's kernels agree on. Those that only quantise or add a bias have no say."""
    if products := list(filter(_multiplies, kernels)):
        found = set(map(_operand_type, products))
    else:  # A small product is done element by element, and never counts as an 8-bit one.
        inputs = {tensor.type for kernel in kernels for tensor in kernel.inputs}
        weights = {t.type for kernel in kernels for t in kernel.weights if t.elements > 1}
        is_quantised = (inputs | weights).intersection(QUANTISED)
        found = set() if is_quantised else (weights or inputs) & _PRECISIONS.keys()
    return _PRECISIONS.get(found.pop(), "unknown") if len(found) == 1 else "unknown"


def _operand_type(kernel: Kernel) -> str:
    """The type that a kernel multiplies in. Its inputs may include a mask, a shortcut or scales."""
    inputs = [t.type for t in kernel.inputs if t.elements > 1 or t.open_axes]
    inputs = inputs or [t.type for t in kernel.inputs]
    weights = [t.type for t in sorted(kernel.weights, key=lambda tensor: -tensor.elements)]
    for quantised in () if _FLOAT_TACTIC.search(kernel.tactic) else QUANTISED:
        has_weights = quantised in weights or not weights
        if inputs.count(quantised) > 1 or (inputs[:1] == [quantised] and has_weights):
            return quantised
    # With only one side in 8 bits, TensorRT widens that to the type of the other.
    first = weights[:1] if any(tensor.elements > 1 for tensor in kernel.weights) else []
    for types in (first, inputs):
        if floats := [each for each in types if each in _PRECISIONS and each not in QUANTISED]:
            return Counter(floats).most_common(1)[0][0]
    return "unknown"


def _activation_bytes(
    kernels: Sequence[Kernel], macs: Mapping[str, float], profiles: Profiles
) -> int | None:
    """What the kernels read and write at the tuned shapes, if the listing gives every size."""
    tensors = [tensor for kernel in kernels for tensor in (*kernel.inputs, *kernel.outputs)]
    batch = _open_batch(kernels, macs, profiles)
    total = 0.0
    for tensor in tensors:
        if tensor.bytes_per_element is None or tensor.open_axes > bool(batch):
            return None
        total += tensor.bytes_per_element * tensor.elements * (batch or 1) ** tensor.open_axes
    return round(total)


def _open_batch(
    kernels: Sequence[Kernel], macs: Mapping[str, float], profiles: Profiles
) -> int | None:
    """The tuned batch, if each open axis is known to be the batch and no multiple of it."""
    spans = profiles[0].values() if profiles else ()
    varying = [[s for s in zip(r.min, r.opt, r.max, strict=True) if s[0] != s[2]] for r in spans]
    sizes = {size for axes in varying for size in axes}
    if not macs or len(sizes) != 1 or any(len(axes) > 1 for axes in varying):
        return None
    for kernel in filter(_multiplies, kernels):
        work = sum(macs.get(name, 0.0) for name in {*kernel.nodes} or kernel.fused_names)
        if kernel.outputs[0].open_axes and work > _work_per_row(kernel):
            return None  # Myelin has folded other axes, such as a text's tokens, into the batch.
    return sizes.pop()[1]


def _work_per_row(kernel: Kernel) -> float:
    """The most work that a kernel's weights allow for a batch of 1. Without weights it is 0."""
    fixed = (
        tensor.elements for tensor in (*kernel.weights, *kernel.inputs) if not tensor.open_axes
    )
    output = kernel.outputs[0]
    channels = abs(output.shape[1 if len(output.shape) > 3 else -1]) or 1
    return output.elements * max(fixed, default=0) / channels
