"""The formats that trtguard knows, and how it tells them apart by their first bytes."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from trtguard.core.config.limits import RawLayout
from trtguard.formats.onnx import protobuf
from trtguard.formats.source import Source
from trtguard.formats.tables.dialects import sniff_delimiter
from trtguard.formats.text import decoding

HEAD = 1 << 16


@dataclass(frozen=True)
class Format:
    name: str
    reader: str = ""  # Its module in `readers`.
    refusal: str = ""  # For a format with no reader: why it is not scanned, and what to do.
    seeks: bool = False  # Whether its reader jumps about in the file.


def _picture(name: str) -> Format:
    return Format(name, "picture")


def _refused(name: str, step: str) -> Format:
    return Format(name, refusal=f"{name} is not supported. {step}")


TEXT = Format("text", "text")
CSV = Format("CSV", "csv")
JSON = Format("JSON", "json")
YAML = Format("YAML", "yaml")
TOML = Format("TOML", "toml")
XML = Format("XML", "xml")
TOKENIZER = Format("tokenizer", "vocabulary")
RAW = Format("raw tensor", "raw")
ONNX = Format("ONNX", "onnx", seeks=True)
ONNX_TENSOR = Format("ONNX tensor", "onnx", seeks=True)
JPEG = _picture("JPEG")
PNG = _picture("PNG")
DICOM = Format("DICOM", "dicom", seeks=True)
PICKLE = Format(
    "pickle",
    refusal="pickles and PyTorch files can run code, so they are never opened. Save the data as "
    "npz or safetensors, or the model as ONNX.",
)
HEADERLESS = Format(
    "raw tensor",
    refusal="its type and shape are not known. State them under [[scan.raw]] in trtguard.toml, "
    "or save it as npy.",
)
UNKNOWN = Format(
    "unknown",
    refusal="its format is not known. Convert it to a supported one, or list it under exclude "
    "in [scan].",
)
OFFICE = _refused("this office format", "Save it as xlsx, CSV or text.")
_VIDEO = _refused("video", "Extract its frames as pictures.")
_AUDIO = _refused("audio", "Remove it, or review it and waive it.")
_HDF5 = Format("HDF5", "hdf5", seeks=True)

# Each pattern is matched at the start of the file. The first that fits wins.
_SIGNATURES: tuple[tuple[bytes, Format], ...] = (
    (rb".{128}DICM[\x00-\x08]\x00", DICOM),  # Its preamble may be a TIFF header.
    (rb".{257}ustar(?:\x0000|  \x00)", Format("tar", "tar")),  # It starts with a file's name.
    (rb"\xff\xd8\xff", JPEG),
    (rb"\x89PNG\r\n\x1a\n", PNG),
    (rb"GIF8[79]a", _picture("GIF")),
    (rb"RIFF....WEBP", _picture("WebP")),
    (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00", _picture("BMP")),
    (rb"II[*+]\x00|MM\x00[*+]", Format("TIFF", "tiff", seeks=True)),
    (rb"P[2-6]\s+(?:#[^\n]*\n\s*)*+\d+\s+\d+\s", _picture("PPM")),
    (rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51", _picture("JPEG 2000")),
    (rb"\x00...ftypavi[fs]", _picture("AVIF")),
    (rb"\x00...ftyp(?:he[iv][cxms]|m[is]f1)", _picture("HEIC")),
    (rb"\x93NUMPY", Format("npy", "npy")),
    (rb"PK(?:\x03\x04|\x05\x06)", Format("zip", "zip", seeks=True)),
    (rb"\x1f\x8b\x08", Format("gzip", "compressed")),
    (rb"BZh[1-9]1AY&SY", Format("bzip2", "compressed")),
    (rb"\xfd7zXZ\x00", Format("xz", "compressed")),
    (rb"PAR1\x15", Format("Parquet", "parquet", seeks=True)),
    (
        rb"ARROW1\x00\x00|\xff{4}..\x00\x00[\x10\x14]\x00\x00\x00",
        Format("Arrow", "arrow", seeks=True),
    ),
    (rb"(?:.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n", _HDF5),
    (rb".{4}\x00{4}\{\s*[\x22}]", Format("safetensors", "safetensors")),
    (rb".{344}n\+1\x00|.{4}n\+2\x00\r\n", Format("NIfTI", "nifti")),
    (rb".{344}ni1\x00", _refused("NIfTI in two files", "Save it as one .nii file.")),
    (rb"\x80[\x02\x03][\x28\x4b-\x8f]|\x80[\x04\x05]\x95", PICKLE),
    (rb"\((?:[dl]p[01]\n)|c(?:numpy|copy_reg)[\w.]*\n\w+\np\d", PICKLE),
    (
        rb"version https://(?:git-lfs|hawser)\.github\.com/spec/",
        Format("Git LFS pointer", refusal="it is a Git LFS pointer. Run git lfs pull first."),
    ),
    (
        rb"(?:[^\n]*\n){0,20}?outs:\r?\n\s*- (?:md5|hash|etag|checksum): ",
        Format(
            "DVC pointer",
            refusal="it is a DVC pointer. Run dvc pull, scan the data itself, and list *.dvc "
            "under exclude in [scan].",
        ),
    ),
    (
        rb"/annex/objects/",
        Format("git-annex pointer", refusal="it is a git-annex pointer. Run git annex get first."),
    ),
    (rb"\s{0,8}%PDF-", _refused("PDF", "Export its pages as pictures.")),
    (rb"%!PS", _refused("PostScript", "Export its pages as pictures.")),
    (rb"\xd0\xcf\x11\xe0|\{\\rtf", OFFICE),
    (rb"ID3[\x02-\x04]\x00|fLaC[\x00\x80]|OggS\x00|RIFF....WAVE|\x00...ftypM4A", _AUDIO),
    (rb"\x00...(?:ftyp|moov)|\x1a\x45\xdf\xa3|RIFF....AVI |\x00\x00\x01[\xba\xb3]", _VIDEO),
    (
        rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
        _refused("this kind of archive", "Unpack it first."),
    ),
    (rb"SQLite format 3\x00", _refused("SQLite", "Export its tables as CSV or Parquet.")),
    (rb"MATLAB 5\.0 MAT-file", _refused("MATLAB 5", "Save it as npz, or with -v7.3.")),
    (rb"NRRD000\d", _refused("NRRD", "Convert it to NIfTI.")),
    (rb"[fv]trt.{0,3}\x00", _refused("a TensorRT plan", "Scan the ONNX model that it came from.")),
    (rb"....TFL3|GGUF.\x00", _refused("this model format", "Export the model as ONNX.")),
)
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern, _ in _SIGNATURES), re.DOTALL)

# A data set with no preamble starts at a low element of the file meta or of group 8.
_BARE_DICOM = re.compile(
    rb"[\x02\x08]\x00[\x00-\x60]\x00(?:[A-Z]{2}.\x00|.\x00\x00\x00)|\x00\x08\x00.[A-Z]{2}\x00",
    re.DOTALL,
)
_JSON = re.compile(
    r'\s*(?://[^\n]*\n\s*)*+(?:\[\s*)*+(?:\{\s*["}/]|(?<=[\[\s])(?:"[^\n]*?"|[-\d.eE+]+)\s*[,\]])'
)
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".geojson", ".ipynb")
_TOKENIZER = re.compile(r'\s*\{\s*"version":\s*"1\.0",\s*"truncation".{0,999}"added_tokens"', re.S)
WORD_PIECES = re.compile(r"\[PAD\]\n\[(?:unused\d|UNK)\]\n|#version: 0\.2\b")
_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv", ".psv", ".tab"), CSV),
    **dict.fromkeys((".yaml", ".yml"), YAML),
    ".toml": TOML,
}


def by_signature(head: bytes) -> Format | None:
    match = _SIGNATURE.match(head)
    return _SIGNATURES[match.lastindex - 1][1] if match and match.lastindex else None


def raw_layout(source: Source) -> RawLayout | None:
    name = source.name.replace("\\", "/").lower()
    for layout in source.options.raw:
        if any(fnmatchcase(name, prefix + layout.files.lower()) for prefix in ("", "*/")):
            return layout
    return None


def recognise(source: Source) -> Format:
    """The format by content. The name only settles what the content leaves open."""
    head = source.peek(HEAD)
    if known := by_signature(head):
        return known
    if raw_layout(source):
        return RAW
    if _BARE_DICOM.match(head) and b"1.2.840.10008" in head:
        return DICOM
    if protobuf.is_model(head):
        return ONNX
    if source.suffix in (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib"):
        return PICKLE
    if protobuf.is_tensor(head, source.size):
        return ONNX_TENSOR
    if source.suffix in (".bin", ".raw") and not decoding.is_plain(head):
        return HEADERLESS
    text = decoding.decode_head(head)
    if text is None:
        return ONNX if source.suffix == ".onnx" else UNKNOWN
    return _text_format(text, source.suffix, whole=source.size <= HEAD)


def _text_format(text: str, suffix: str, *, whole: bool) -> Format:
    start = text.lstrip()
    if _TOKENIZER.match(text) or WORD_PIECES.match(text):
        return TOKENIZER
    if start.startswith(("{", "[", "//")) and (suffix in _JSON_SUFFIXES or _JSON.match(start)):
        return JSON
    if re.match(r"<[?!\w]", start):
        return XML
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if start.startswith(("%YAML", "---\n")) and suffix not in (".md", ".txt"):
        return YAML
    return CSV if sniff_delimiter(text, whole=whole, expected=False) else TEXT
