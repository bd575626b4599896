"""Ways to put text, a picture or a file inside each format that trtguard reads.

Each writer returns a file's name and bytes. They use each format's own library where there is one.
"""

import base64
import bz2
import csv
import gzip
import io
import json
import lzma
import struct
import tarfile
import zipfile
from xml.sax.saxutils import escape, quoteattr

import h5py
import nibabel
import numpy as np
import onnx
import openpyxl
import pyarrow as pa
import pydicom
import tifffile
import tomlkit
import yaml
import zstandard
from onnx import helper, numpy_helper
from PIL import Image, PngImagePlugin
from pyarrow import feather, parquet
from pydicom import uid
from safetensors import numpy as safetensors

from tests.support.saved_tensors import example, serialized, tfrecord, torch_file
from tests.support.videos import video

GREY = np.add.outer(np.arange(24), np.arange(32)).astype(np.uint8) * 4
COLOUR = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def npy(array):
    return written(lambda file: np.save(file, array))


def zipped(members, method=zipfile.ZIP_DEFLATED, comment=b""):
    def write(file):
        with zipfile.ZipFile(file, "w", method) as archive:
            archive.comment = comment
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data, method)

    return written(write)


def tarred(members, **fields):
    def write(file):
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, data in members.items():
                member = tarfile.TarInfo(name).replace(**fields)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))

    return written(write)


def skippable_frame(data):
    return struct.pack("<II", 0x184D2A50, len(data)) + data


def parquet_file(columns, metadata=None, **options):
    table = pa.table(columns, metadata=metadata)
    return written(lambda file: parquet.write_table(table, file, **options))


def arrow_stream(columns):
    def write(file):
        with pa.ipc.new_stream(file, (table := pa.table(columns)).schema) as stream:
            stream.write_table(table)

    return written(write)


def hdf5(fill, **options):
    def write(file):
        with h5py.File(file, "w", **options) as root:
            fill(root)

    return written(write)


def workbook(fill):
    book = openpyxl.Workbook()
    book.active.append(["id", "note"])
    fill(book.active)
    return written(book.save)


def picture(format, pixels=COLOUR, **options):
    return written(lambda file: Image.fromarray(pixels).save(file, format, **options))


def exif(tags):
    block = Image.Exif()
    block.update({code: value.encode() for code, value in tags.items()})
    return block.tobytes()


def xmp(text):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF><rdf:Description>'
        f"<dc:description>{escape(text)}</dc:description></rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def jpeg_with(marker, body):
    data = picture("JPEG")
    return data[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + data[2:]


def iptc(number, value):
    record = struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value
    return b"Photoshop 3.0\08BIM" + struct.pack(">HHI", 0x0404, 0, len(record)) + record


def png_text(text, *, zip=False):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Comment", text, zip=zip)
    return picture("PNG", pnginfo=chunks)


def dataset(**tags):
    item = pydicom.Dataset()
    item.update(tags)
    return item


def dicom(fill=None, pixels=GREY, syntax=uid.ExplicitVRLittleEndian, **tags):
    root = dataset(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SOPInstanceUID="1.2.3.4",
    )
    colours = "RGB" if pixels.shape[-1] == 3 else "MONOCHROME2"
    root.set_pixel_data(pixels, colours, 8 * pixels.itemsize, generate_instance_uid=False)
    root.update(tags)
    if syntax.is_compressed:
        root.compress(syntax, generate_instance_uid=False)
    root.file_meta.TransferSyntaxUID = syntax
    if fill:
        fill(root)
    return written(lambda file: root.save_as(file, enforce_file_format=True))


def private_tag(vr, value):
    return lambda root: root.private_block(0x0071, "ACME", create=True).add_new(1, vr, value)


def nifti(voxels=COLOUR, kind=nibabel.Nifti1Image, extension=None, **fields):
    image = kind(voxels, np.eye(4))
    for key, value in fields.items():
        image.header[key] = value
    if extension:
        image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", extension))
    return image.to_bytes()


def model(nodes=(), constants=(), functions=(), metadata=None, **fields):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", 4]) for name in "xy")
    graph = helper.make_graph(
        [*nodes, helper.make_node("Relu", ["x"], ["y"])], "main", [x], [y], list(constants)
    )
    proto = helper.make_model(graph, functions=list(functions), **fields)
    helper.set_model_props(proto, metadata or {})
    return proto.SerializeToString()


def polygraphy(*feeds):
    def spelled(array):
        return {"array": base64.b64encode(npy(array)).decode(), "polygraphy_class": "ndarray"}

    iterations = [{name: spelled(array) for name, array in feed.items()} for feed in feeds]
    return json.dumps(iterations, indent=4).encode()


def _noted_node(text):
    return helper.make_node("Relu", ["x"], ["z"], doc_string=text)


def _subgraph(text):
    branch = helper.make_graph([_noted_node(text)], "branch", [], [])
    return helper.make_node("If", ["x"], ["w"], then_branch=branch, else_branch=branch)


def _string_tensor(text):
    return numpy_helper.from_array(np.array([text], object), "labels")


def _comment(sheet, text):
    sheet["A1"].comment = openpyxl.comments.Comment(text, "")


def _hidden_sheet(sheet, text):
    hidden = sheet.parent.create_sheet("old")
    hidden["C7"], hidden.sheet_state = text, "veryHidden"


def _float_tiff(pixels, **tags):
    return written(lambda file: tifffile.imwrite(file, pixels / 1, photometric="rgb", **tags))


def _table(text):
    return [["id", "score", "note"], [1, 0.5, "fine"], [2, 0.25, text]]


def _encoded(encoding):
    return lambda text: ("notes.txt", f"第一行是标题。\n备注 {text} 已登记\n".encode(encoding))


# Each takes one line of text.
TEXT_PLACES = {
    **{f"text in {name}": _encoded(name) for name in ("utf-8", "utf-16", "utf-32", "gb18030")},
    "CSV cell": lambda t: ("a.csv", csv_text(_table(t)).encode()),
    "CSV title": lambda t: ("a.csv", csv_text([[t], [], *_table("fine")]).encode()),
    "CSV cell past the header": lambda t: (
        "a.csv",
        csv_text([*_table(""), [3, 1, "", t]]).encode(),
    ),
    "TSV cell": lambda t: ("a.tsv", csv_text(_table(t), delimiter="\t").encode("utf-16")),
    "JSON value": lambda t: ("a.json", json.dumps({"rows": [{"note": t}]}, indent=1).encode()),
    "JSON key": lambda t: ("a.json", json.dumps({t: 1}).encode()),
    "JSON in a string": lambda t: ("a.json", json.dumps({"raw": json.dumps({"a": t})}).encode()),
    "JSON Lines": lambda t: ("a.jsonl", f'{{"a": 1}}\n{json.dumps({"a": t})}\n'.encode()),
    "YAML value": lambda t: ("a.yaml", yaml.safe_dump({"rows": [{"note": t}]}).encode()),
    "YAML comment": lambda t: ("a.yaml", f"size: 3  # {t}\n".encode()),
    "TOML value": lambda t: ("a.toml", tomlkit.dumps({"rows": [{"note": t}]}).encode()),
    "TOML comment": lambda t: ("a.toml", f"size = 3  # {t}\n".encode()),
    "XML text": lambda t: ("a.xml", f"<a><b>{escape(t)}</b></a>".encode()),
    "XML attribute": lambda t: ("a.xml", f"<a b={quoteattr(t)}/>".encode()),
    "XML comment": lambda t: ("a.xml", f"<a/><!-- {t} -->".encode()),
    "HTML": lambda t: ("a.html", f"<html><p>{escape(t)}<br></html>".encode()),
    "xlsx cell": lambda t: ("a.xlsx", workbook(lambda sheet: sheet.append([1, t]))),
    "xlsx comment": lambda t: ("a.xlsx", workbook(lambda sheet: _comment(sheet, t))),
    "xlsx hidden sheet": lambda t: ("a.xlsx", workbook(lambda sheet: _hidden_sheet(sheet, t))),
    "xlsx formula": lambda t: ("a.xlsx", workbook(lambda sheet: sheet.append([f'=LEN("{t}")']))),
    "Parquet cell": lambda t: ("a.parquet", parquet_file({"note": ["fine", None, t]})),
    "Parquet nested": lambda t: ("a.parquet", parquet_file({"turns": [[{"said": [t]}]]})),
    "Parquet metadata": lambda t: ("a.parquet", parquet_file({"a": [1]}, {"note": t})),
    "Feather": lambda t: (
        "a.feather",
        written(lambda f: feather.write_feather(pa.table({"a": [t]}), f)),
    ),
    "Arrow stream": lambda t: ("a.arrow", arrow_stream({"a": [t]})),
    "npy strings": lambda t: ("a.npy", npy(np.array(["fine", t]))),
    "npy bytes": lambda t: ("a.npy", npy(np.array([t.encode()]))),
    "npy records": lambda t: ("a.npy", npy(np.array([(1, t)], [("id", "i4"), ("note", "U99")]))),
    "after an npy": lambda t: ("a.npy", npy(GREY) + t.encode()),
    "safetensors metadata": lambda t: ("a.safetensors", safetensors.save({"a": GREY}, {"note": t})),
    "PyTorch string": lambda t: ("a.pt", torch_file({"x": GREY, "notes": ["fine", t]})),
    "PyTorch key": lambda t: ("a.pt", torch_file({t: GREY}, legacy=True)),
    "TFRecord string": lambda t: ("a.tfrecord", tfrecord([example(id=1), example(note=t)])),
    "TFRecord feature name": lambda t: ("a.tfrecord", tfrecord([example(**{t: 1})])),
    "MP4 tag": lambda t: ("a.mp4", video([COLOUR], tags={"comment": t})),
    "AVI tag": lambda t: ("a.avi", video([COLOUR], "avi", "mpeg4", tags={"comment": t})),
    "MPEG-TS service": lambda t: ("a.ts", video([COLOUR], "mpegts", tags={"service_name": t})),
    "MP4 subtitle": lambda t: ("a.mp4", video([COLOUR], subtitle=t)),
    "after an MPEG-PS": lambda t: ("a.mpg", video([COLOUR], "vob", "mpeg2video") + t.encode()),
    "Matroska chapter": lambda t: ("a.mkv", video([COLOUR], "matroska", chapter=t)),
    "Matroska attachment": lambda t: ("a.mkv", video([COLOUR], "matroska", attachment=t.encode())),
    "HDF5 strings": lambda t: ("a.h5", hdf5(lambda root: root.update({"a/b": [t.encode()]}))),
    "HDF5 attribute": lambda t: ("a.h5", hdf5(lambda root: root.attrs.update(note=t))),
    "ONNX doc string": lambda t: ("a.onnx", model(doc_string=t)),
    "ONNX metadata": lambda t: ("a.onnx", model(metadata={"note": t})),
    "ONNX subgraph": lambda t: ("a.onnx", model([_subgraph(t)])),
    "ONNX function": lambda t: (
        "a.onnx",
        model(functions=[helper.make_function("own", "F", ["x"], ["z"], [_noted_node(t)], [])]),
    ),
    "ONNX attribute": lambda t: ("a.onnx", model([helper.make_node("Op", [], ["z"], labels=[t])])),
    "ONNX constant": lambda t: ("a.onnx", model(constants=[_string_tensor(t)])),
    "ONNX tensor": lambda t: ("a.pb", _string_tensor(t).SerializeToString()),
    "JPEG EXIF": lambda t: ("a.jpg", picture("JPEG", exif=exif({0x010E: t}))),
    "JPEG XMP": lambda t: ("a.jpg", picture("JPEG", xmp=xmp(t))),
    "JPEG IPTC": lambda t: ("a.jpg", jpeg_with(0xED, iptc(120, t.encode()))),
    "JPEG comment": lambda t: ("a.jpg", picture("JPEG", comment=t.encode())),
    "JPEG maker's segment": lambda t: ("a.jpg", jpeg_with(0xE7, b"\1\2\0" + t.encode() + b"\0\3")),
    "after a JPEG": lambda t: ("a.jpg", picture("JPEG") + t.encode()),
    "PNG text": lambda t: ("a.png", png_text(t)),
    "PNG compressed text": lambda t: ("a.png", png_text(t, zip=True)),
    "after a BMP": lambda t: ("a.bmp", picture("BMP") + t.encode()),
    "GIF comment": lambda t: ("a.gif", picture("GIF", comment=t.encode())),
    "WebP EXIF": lambda t: ("a.webp", picture("WEBP", exif=exif({0x010E: t}))),
    "AVIF XMP": lambda t: ("a.avif", picture("AVIF", xmp=xmp(t), speed=10)),
    "JPEG 2000 comment": lambda t: ("a.jp2", picture("JPEG2000", comment=t.encode())),
    "TIFF tag": lambda t: ("a.tif", picture("TIFF", description=t.encode())),
    "float TIFF tag": lambda t: ("a.tif", _float_tiff(COLOUR, description=t.encode())),
    "DICOM tag": lambda t: ("a.dcm", dicom(ImageComments=t)),
    "DICOM sequence": lambda t: (
        "a.dcm",
        dicom(ContentSequence=[dataset(ContentSequence=[dataset(TextValue=t)])]),
    ),
    "DICOM private tag": lambda t: (
        "a.dcm",
        dicom(private_tag("LT", t), syntax=uid.ImplicitVRLittleEndian),
    ),
    "DICOM deflated": lambda t: (
        "a.dcm",
        dicom(ImageComments=t, syntax=uid.DeflatedExplicitVRLittleEndian),
    ),
    "DICOM compressed": lambda t: ("a.dcm", dicom(ImageComments=t, syntax=uid.RLELossless)),
    "DICOM preamble": lambda t: ("a.dcm", t.encode().ljust(128, b"\0") + dicom()[128:]),
    "NIfTI header": lambda t: ("a.nii", nifti(descrip=t.encode())),
    "NIfTI extension": lambda t: ("a.nii", nifti(kind=nibabel.Nifti2Image, extension=t.encode())),
    "Zstandard skippable frame": lambda t: (
        "a.zst",
        skippable_frame(t.encode()) + zstandard.compress(b"fine"),
    ),
    "zip member name": lambda t: ("a.zip", zipped({f"{t}.txt": b"fine"})),
    "zip comment": lambda t: ("a.zip", zipped({"a.txt": b"fine"}, comment=t.encode())),
    "tar member name": lambda t: ("a.tar", tarred({f"{t}.txt": b"fine"})),
    "tar owner": lambda t: ("a.tar", tarred({"a.txt": b"fine"}, uname=t)),
}


def _base64(data):
    return base64.b64encode(data).decode()


# Each takes a file's name and bytes.
WRAPPERS = {
    "zip": lambda name, data: ("b.zip", zipped({f"set/{name}": data})),
    "tar": lambda name, data: ("b.tar", tarred({f"set/{name}": data})),
    "gzip": lambda name, data: (f"{name}.gz", gzip.compress(data, mtime=0)),
    "bzip2": lambda name, data: (f"{name}.bz2", bz2.compress(data, 1)),
    "xz": lambda name, data: (f"{name}.xz", lzma.compress(data, preset=0)),
    "Zstandard": lambda name, data: (f"{name}.zst", zstandard.compress(data)),
    "Parquet": lambda name, data: ("b.parquet", parquet_file({"file": [{"bytes": data}]})),
    "PyTorch": lambda name, data: ("b.pt", torch_file({"file": gzip.compress(data)})),
    "TFRecord": lambda name, data: ("b.tfrecord", tfrecord([example(file=zipped({name: data}))])),
    "HDF5": lambda name, data: ("b.h5", hdf5(lambda root: root.update(file=np.void(data)))),
    "DICOM": lambda name, data: ("b.dcm", dicom(EncapsulatedDocument=gzip.compress(data))),
    "base64 in JSON": lambda name, data: (
        "b.json",
        json.dumps({"file": _base64(zipped({name: data}))}).encode(),
    ),
    "base64 in CSV": lambda name, data: (
        "b.csv",
        csv_text(_table(_base64(gzip.compress(data)))).encode(),
    ),
    "after a PNG": lambda name, data: ("b.png", picture("PNG") + zipped({name: data})),
}


def _constant(pixels):
    return numpy_helper.from_array(pixels, "template")


def _frames(format, pixels, **options):
    return picture(
        format, 255 - pixels, save_all=True, append_images=[Image.fromarray(pixels)], **options
    )


def _drawn(sheet, pixels):
    sheet.add_image(openpyxl.drawing.image.Image(io.BytesIO(picture("PNG", pixels))), "D4")


def _grid(pixels):
    return csv_text([[f"pixel{n}" for n in range(pixels.size)], pixels.ravel().tolist()])


# Each takes grey or RGB pixels as uint8, and keeps their values.
PICTURE_PLACES = {
    **{
        format: lambda p, format=format: (f"a.{format}", picture(format, p, lossless=True))
        for format in ("PNG", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000")
    },
    "second TIFF page": lambda p: ("a.tif", _frames("TIFF", p)),
    "float TIFF": lambda p: ("a.tif", _float_tiff(p)),
    "second PNG frame": lambda p: ("a.png", _frames("PNG", p)),
    "second WebP frame": lambda p: ("a.webp", _frames("WEBP", p, lossless=True)),
    "JPEG thumbnail": lambda p: ("a.jpg", jpeg_with(0xE2, b"PREVIEW\0" + picture("PNG", p))),
    "npy": lambda p: ("a.npy", npy(p)),
    "npy in Fortran order": lambda p: ("a.npy", npy(np.asfortranarray(p))),
    "npz": lambda p: ("a.npz", written(lambda file: np.savez_compressed(file, image=p))),
    "safetensors": lambda p: ("a.safetensors", safetensors.save({"image": p})),
    "PyTorch": lambda p: ("a.pt", torch_file({"image": p})),
    "PyTorch storage": lambda p: ("a.pt", torch_file(np.stack([255 - p, p])[:1], legacy=True)),
    "TFRecord picture": lambda p: ("a.tfrecord", tfrecord([example(image=picture("PNG", p))])),
    "TFRecord tensor": lambda p: ("a.tfrecord", tfrecord([example(image=serialized(p))])),
    "second video frame": lambda p: ("a.mkv", video([255 - p, p], "matroska", "ffv1", "bgr0")),
    "video cover": lambda p: ("a.mp4", video([255 - p], cover=picture("PNG", p))),
    "HDF5": lambda p: ("a.h5", hdf5(lambda root: root.create_dataset("a", data=p, compression=1))),
    "ONNX constant": lambda p: ("a.onnx", model(constants=[_constant(p)])),
    "ONNX tensor": lambda p: ("a.pb", _constant(p).SerializeToString()),
    "Polygraphy": lambda p: ("a.json", polygraphy({"image": p})),
    "JSON lists": lambda p: ("a.json", json.dumps({"image": p.tolist()}).encode()),
    "data URI": lambda p: (
        "a.md",
        f"![](data:image/png;base64,{_base64(picture('PNG', p))})".encode(),
    ),
    "YAML binary": lambda p: ("a.yaml", yaml.safe_dump({"image": picture("PNG", p)}).encode()),
    "CSV cell": lambda p: ("a.csv", csv_text(_table(json.dumps(p.tolist()))).encode()),
    "CSV columns": lambda p: ("a.csv", _grid(p).encode()),
    "Parquet file in a cell": lambda p: (
        "a.parquet",
        parquet_file({"image": [{"bytes": picture("PNG", p), "path": "a.png"}]}),
    ),
    "Parquet lists": lambda p: ("a.parquet", parquet_file({"image": [p.tolist()]})),
    "xlsx drawing": lambda p: ("a.xlsx", workbook(lambda sheet: _drawn(sheet, p))),
    "DICOM": lambda p: ("a.dcm", dicom(pixels=p)),
    "second DICOM frame": lambda p: ("a.dcm", dicom(pixels=np.stack([255 - p, p]))),
    "DICOM JPEG-LS": lambda p: ("a.dcm", dicom(pixels=p, syntax=uid.JPEGLSLossless)),
    "NIfTI": lambda p: ("a.nii.gz", gzip.compress(nifti(np.ascontiguousarray(p.T)))),
}
