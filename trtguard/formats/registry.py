"""Every format that trtguard knows: its signature, its reader and its rewriter.

Readers and rewriters are named here and imported on first use, because most need a large library,
and because the rewriters lie in `scrub`, above this package.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from trtguard.formats.tfrecord import framing
from trtguard.runtime.regexes import re

# The modules of `formats.readers` that implement `Reader`.
ReaderName = Literal[
    "arrow", "compressed", "csv", "dicom", "hdf5", "json", "nifti", "npy", "onnx", "parquet",
    "picture", "pytorch", "raw", "safetensors", "tar", "text", "tfrecord", "tiff", "toml",
    "video", "vocabulary", "xml", "yaml", "zip",
]  # fmt: skip
# The modules of `scrub.rewriters` that implement `Rewriter`.
RewriterName = Literal[
    "archive", "array", "columnar", "csv", "dicom", "hdf5", "json", "nifti", "onnx", "picture",
    "pytorch", "safetensors", "text", "tfrecord", "video",
]  # fmt: skip


class Rewrite(Enum):
    """When `scrub` runs a format's rewriter."""

    WHILE_FOUND = auto()  # Until the gate finds nothing.
    AT_LEAST_ONCE = auto()  # On a clean file too, to drop its metadata.
    ONCE = auto()  # Whatever the gate finds: for archives, and DICOM, whose UIDs change each time.


@dataclass(frozen=True, eq=False)
class Format:
    """A file format. Compare it with this module's constants, never by `name`."""

    name: str  # For messages, and for a `Reading`.
    reader: ReaderName | None = None
    rewriter: RewriterName | None = None  # None for a file that `scrub` copies unchanged.
    rewrite: Rewrite = Rewrite.WHILE_FOUND
    refusal: str = ""  # For a format with no reader: why it is not scanned, and what to do.
    seeks: bool = False  # Whether its reader needs random access.
    pillow: str = ""  # For a picture format: the name of Pillow's plugin.
    demuxer: str = ""  # For a video format: the name of FFmpeg's demuxer.
    is_pointer: bool = False  # Whether the file only stands for data that was not fetched.


def _picture(name: str, pillow: str) -> Format:
    return Format(name, "picture", "picture", Rewrite.AT_LEAST_ONCE, pillow=pillow)


def _video(name: str, demuxer: str) -> Format:
    return Format(name, "video", "video", Rewrite.ONCE, seeks=True, demuxer=demuxer)


def _compressed(name: str) -> Format:
    return Format(name, "compressed", "archive", Rewrite.ONCE)


def _refused(name: str, step: str) -> Format:
    return Format(name, refusal=f"{name} is not supported. {step}")


def _pointer(system: str, step: str) -> Format:
    return Format(f"{system} pointer", refusal=f"it is a {system} pointer. {step}", is_pointer=True)


TEXT = Format("text", "text", "text")
CSV = Format("CSV", "csv", "csv")
JSON = Format("JSON", "json", "json")
YAML = Format("YAML", "yaml", "text")
TOML = Format("TOML", "toml", "text")
XML = Format("XML", "xml", "text")
TOKENIZER = Format("tokenizer", "vocabulary")

PARQUET = Format("Parquet", "parquet", "columnar", seeks=True)
ENCRYPTED_PARQUET = Format("Parquet", refusal="it is encrypted. Decrypt it with its keys first.")
ARROW = Format("Arrow", "arrow", "columnar", seeks=True)
NPY = Format("npy", "npy", "array")
SAFETENSORS = Format("safetensors", "safetensors", "safetensors")
PYTORCH = Format("PyTorch", "pytorch", "pytorch", seeks=True)  # The newer container is a ZIP.
TFRECORD = Format("TFRecord", "tfrecord", "tfrecord")
HDF5 = Format("HDF5", "hdf5", "hdf5", seeks=True)
RAW = Format("raw tensor", "raw", "array")
ONNX = Format("ONNX", "onnx", "onnx", seeks=True)
ONNX_TENSOR = Format("ONNX tensor", "onnx", seeks=True)

JPEG = _picture("JPEG", "JPEG")
PNG = _picture("PNG", "PNG")
GIF = _picture("GIF", "GIF")
WEBP = _picture("WebP", "WEBP")
BMP = _picture("BMP", "BMP")
PPM = _picture("PPM", "PPM")
JPEG_2000 = _picture("JPEG 2000", "JPEG2000")
AVIF = _picture("AVIF", "AVIF")
HEIC = _picture("HEIC", "HEIF")
TIFF = Format("TIFF", "tiff", "picture", Rewrite.AT_LEAST_ONCE, seeks=True, pillow="TIFF")
DICOM = Format("DICOM", "dicom", "dicom", Rewrite.ONCE, seeks=True)
NIFTI = Format("NIfTI", "nifti", "nifti")

MP4 = _video("MP4", "mov")
MATROSKA = _video("Matroska", "matroska")
AVI = _video("AVI", "avi")
MPEG_PS = _video("MPEG-PS", "mpeg")
MPEG_TS = _video("MPEG-TS", "mpegts")
MPEG_VIDEO = _video("MPEG video", "mpegvideo")

ZIP = Format("zip", "zip", "archive", Rewrite.ONCE, seeks=True)
TAR = Format("tar", "tar", "archive", Rewrite.ONCE)
GZIP = _compressed("gzip")
BZIP2 = _compressed("bzip2")
XZ = _compressed("xz")
ZLIB = _compressed("zlib")
ZSTANDARD = _compressed("Zstandard")
SKIPPABLE_FRAME = rb"[\x50-\x5f]\x2a\x4d\x18"  # Zstandard's frame for other data.

PICKLE = Format(
    "pickle",
    refusal="pickles can run code, so they are never opened. Save the data with torch.save, as "
    "npz or as safetensors, or the model as ONNX.",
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
_AUDIO = _refused("audio", "Remove it, or review it and waive it.")

# Each pattern is matched at the start of the file, and the first that fits wins. Formats with no
# signature are told apart in `recognition`.
_SIGNATURES: tuple[tuple[bytes, Format], ...] = (
    (rb".{128}DICM[\x00-\x08]\x00", DICOM),  # Its preamble may be a TIFF header.
    (rb".{257}ustar(?:\x0000|  \x00)", TAR),  # It starts with a file's name.
    (rb"\xff\xd8\xff", JPEG),
    (rb"\x89PNG\r\n\x1a\n", PNG),
    (rb"GIF8[79]a", GIF),
    (rb"RIFF....WEBP", WEBP),
    (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00", BMP),
    (rb"II[*+]\x00|MM\x00[*+]", TIFF),
    (rb"P[2-6]\s+(?:#[^\n]*\n\s*)*+\d+\s+\d+\s", PPM),
    (rb"\x00\x00\x00\x0cjP  |\xff\x4f\xff\x51", JPEG_2000),
    (rb"\x00...ftypavi[fs]", AVIF),
    (rb"\x00...ftyp(?:he[iv][cxms]|m[is]f1)", HEIC),
    (rb"\x93NUMPY", NPY),
    (rb"PK(?:\x03\x04|\x05\x06)", ZIP),
    (rb"\x1f\x8b\x08", GZIP),
    (rb"BZh[1-9]1AY&SY", BZIP2),
    (rb"\xfd7zXZ\x00", XZ),
    (rb"\x28\xb5\x2f\xfd|" + SKIPPABLE_FRAME, ZSTANDARD),
    (rb"PAR1(?:\x15|...\x00)", PARQUET),  # An encrypted page starts with its length.
    (rb"PARE(?:\x15|...\x00)", ENCRYPTED_PARQUET),
    (rb"ARROW1\x00\x00|\xff{4}..\x00\x00[\x10\x14]\x00\x00\x00", ARROW),
    (rb"(?:.{512}|.{1024}|.{2048})?\x89HDF\r\n\x1a\n", HDF5),
    (rb".{4}\x00{4}\{\s*[\x22}]", SAFETENSORS),
    (rb".{344}n\+1\x00|.{4}n\+2\x00\r\n", NIFTI),
    (rb".{344}ni1\x00", _refused("NIfTI in two files", "Save it as one .nii file.")),
    (rb"\x80.(?:\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", PYTORCH),
    (rb"\x80[\x02\x03][\x28\x4b-\x8f]|\x80[\x04\x05]\x95", PICKLE),
    (rb"\((?:[dl]p[01]\n)|c(?:numpy|copy_reg)[\w.]*\n\w+\np\d", PICKLE),
    (
        rb"version https://(?:git-lfs|hawser)\.github\.com/spec/",
        _pointer("Git LFS", "Run git lfs pull first."),
    ),
    (
        rb"(?:[^\n]*\n){0,20}?outs:\r?\n\s*- (?:md5|hash|etag|checksum): ",
        _pointer(
            "DVC", "Run dvc pull, scan the data itself, and list *.dvc under exclude in [scan]."
        ),
    ),
    (rb"/annex/objects/", _pointer("git-annex", "Run git annex get first.")),
    (rb"\s{0,8}%PDF-", _refused("PDF", "Export its pages as pictures.")),
    (rb"%!PS", _refused("PostScript", "Export its pages as pictures.")),
    (rb"\xd0\xcf\x11\xe0|\{\\rtf", OFFICE),
    (rb"ID3[\x02-\x04]\x00|fLaC[\x00\x80]|OggS\x00|RIFF....WAVE|\x00...ftypM4A", _AUDIO),
    (rb"\x00...(?:ftyp|moov|mdat|wide|styp)", MP4),
    (rb"\x1a\x45\xdf\xa3", MATROSKA),
    (rb"RIFF....AVI ", AVI),
    (rb"\x00\x00\x01\xba[\x21-\x7f]", MPEG_PS),
    (rb"\x00\x00\x01\xb3...[\x11-\xe8]", MPEG_VIDEO),
    # Packets of 188 bytes, or 192 from a camcorder, up to the table of programs.
    (rb"(?:G.{187})*?G\x40\x00.{185}G|.{4}(?:G.{191})*?G\x40\x00.{189}G", MPEG_TS),
    (rb"FLV\x01|\x30\x26\xb2\x75\x8e\x66", _refused("this video format", "Convert it to MP4.")),
    (rb"7z\xbc\xaf|Rar!\x1a", _refused("this kind of archive", "Unpack it first.")),
    (rb"SQLite format 3\x00", _refused("SQLite", "Export its tables as CSV or Parquet.")),
    (rb"MATLAB 5\.0 MAT-file", _refused("MATLAB 5", "Save it as npz, or with -v7.3.")),
    (rb"NRRD000\d", _refused("NRRD", "Convert it to NIfTI.")),
    (rb"[fv]trt.{0,3}\x00", _refused("a TensorRT plan", "Scan the ONNX model that it came from.")),
    (rb"....TFL3|GGUF.\x00", _refused("this model format", "Export the model as ONNX.")),
)
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern, _ in _SIGNATURES), re.DOTALL)


def by_signature(head: bytes) -> Format | None:
    """The format that a file's first bytes prove, if any."""
    # These come first, since a record's length can look like any short signature.
    if framing.starts_record(head):
        return TFRECORD
    if framing.starts_zlib_record(head):
        return ZLIB
    match = _SIGNATURE.match(head)
    return _SIGNATURES[match.lastindex - 1][1] if match and match.lastindex else None
