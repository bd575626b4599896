"""Tells a file's format: by its signature, or else by its structure and its name."""

from fnmatch import fnmatchcase

from trtguard.core.config.scan import RawLayout
from trtguard.formats import registry
from trtguard.formats.onnx import protobuf
from trtguard.formats.registry import Format
from trtguard.formats.source import HEAD, ReadOptions, Source
from trtguard.formats.tables.dialects import delimiter_of
from trtguard.formats.text import checks, decoding
from trtguard.runtime.regexes import re

# A DICOM data set with no preamble starts at a low element of the file meta or of group 8.
_BARE_DICOM = re.compile(
    rb"[\x02\x08]\x00[\x00-\x60]\x00(?:[A-Z]{2}.\x00|.\x00\x00\x00)|\x00\x08\x00.[A-Z]{2}\x00",
    re.DOTALL,
)
_JSON = re.compile(
    r'\s*(?://[^\n]*\n\s*)*+(?:\[\s*)*+(?:\{\s*["}/]|(?<=[\[\s])(?:"[^\n]*?"|[-\d.eE+]+)\s*[,\]])'
)
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".geojson", ".ipynb")
_TOKENIZER = re.compile(r'\s*\{\s*"version":\s*"1\.0",\s*"truncation".{0,999}"added_tokens"', re.S)
_HL7 = re.compile(r"(?:MSH|FHS|BHS)[^\w\s]{4}|(?:PID|EVN|NK1|PV1)\|\d{0,4}\|[^\n]*\^")
WORD_PIECES = re.compile(r"\[PAD\]\n\[(?:unused\d|UNK)\]\n|#version: 0\.2\b")
_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv", ".psv", ".tab"), registry.CSV),
    **dict.fromkeys((".yaml", ".yml"), registry.YAML),
    ".toml": registry.TOML,
}


def raw_layout(name: str, options: ReadOptions) -> RawLayout | None:
    """The first `[[scan.raw]]` entry that matches the file's name."""
    name = name.replace("\\", "/").lower()
    for layout in options.raw:
        if any(fnmatchcase(name, prefix + layout.files.lower()) for prefix in ("", "*/")):
            return layout
    return None


def recognise(source: Source) -> Format:
    """The format by content. The name only settles what the content leaves open."""
    head = source.peek(HEAD)
    if known := registry.by_signature(head):
        return known
    if raw_layout(source.name, source.options):
        return registry.RAW
    if _BARE_DICOM.match(head) and b"1.2.840.10008" in head:
        return registry.DICOM
    if protobuf.is_model(head):
        return registry.ONNX
    if source.suffix in (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib"):
        return registry.PICKLE
    if protobuf.is_tensor(head, source.size):
        return registry.ONNX_TENSOR
    if source.suffix in (".bin", ".raw") and not checks.is_plain_text(head):
        return registry.HEADERLESS
    text = decoding.decode_head(head, source.options.encoding)
    if text is None:
        return registry.ONNX if source.suffix == ".onnx" else registry.UNKNOWN
    return _text_format(text, source.suffix, whole=source.size <= HEAD)


def _text_format(text: str, suffix: str, *, whole: bool) -> Format:
    start = text.lstrip()
    if _TOKENIZER.match(text) or WORD_PIECES.match(text):
        return registry.TOKENIZER
    if start.startswith(("{", "[", "//")) and (suffix in _JSON_SUFFIXES or _JSON.match(start)):
        return registry.JSON
    if start.startswith('"') and suffix in _JSON_SUFFIXES:  # JSON Lines of strings.
        return registry.JSON
    if re.match(r"<[?!\w]", start):
        return registry.XML
    if _HL7.match(start):  # Its bars do not make columns.
        return registry.TEXT
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if start.startswith(("%YAML", "---\n")) and suffix not in (".md", ".txt"):
        return registry.YAML
    if re.match(r"(?i)(?:%.*\n|\s*\n)*+@relation\s", text):  # ARFF states its header line by line.
        return registry.TEXT
    return registry.CSV if delimiter_of(text, whole=whole, expected=False) else registry.TEXT
