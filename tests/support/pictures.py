"""Pictures for tests. The photos are scikit-image's public-domain samples; the text is invented."""

import io
import string

import numpy as np
import zxingcpp
from PIL import ExifTags, Image, ImageDraw, ImageFont
from skimage import data

from tests.support.word_pieces import write_tokenizer
from trtguard.formats.text.tokenizer import load_tokenizer

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def portrait(side=256):
    """NASA's portrait of the astronaut Eileen Collins, as RGB."""
    return resized(data.astronaut(), side, side)


def tight_face(side=112):
    """The same face, cropped as face data sets are."""
    return resized(data.astronaut()[62:178, 166:282], side, side)


def still_life(width=300, height=200):
    """A cup of coffee: a photo with nobody in it."""
    return resized(data.coffee(), width, height)


def cat():
    return data.chelsea()


def radiograph(side=384):
    """A grey head phantom on black, with room in the corners for a caption."""
    return resized((data.shepp_logan_phantom() * 200).astype(np.uint8), side, side)


def resized(pixels, width, height):
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))


def with_text(pixels, text, *, size=16, at=(8, 8), colour="white", font=None):
    """A copy with text burned in. Pillow's own font has no Chinese, so name a file for that."""
    image = Image.fromarray(pixels).copy()
    face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    ImageDraw.Draw(image).multiline_text(at, text, fill=colour, font=face, spacing=size // 2)
    return np.array(image)


def page(text, width=480, height=160, size=18):
    paper = np.full((height, width, 3), 255, np.uint8)
    return with_text(paper, text, size=size, at=(16, 16), colour="black")


def passport():
    """An invented passport's page, with a portrait, small labels and a machine-readable zone."""
    sheet = np.full((420, 640, 3), (226, 232, 220), np.uint8)
    sheet[70:220, 24:174] = tight_face(150)
    sheet = with_text(sheet, "UTOPIA", size=22, at=(200, 16), colour="navy")
    fields = {"Etternavn": "BRANDVOLD", "Fornavn": "TOVE MARIE", "Sex": "F", "Fodt": "04 03 61"}
    for row, (label, value) in enumerate({**fields, "Sted": "OS"}.items()):
        sheet = with_text(sheet, label, size=10, at=(200, 62 + 50 * row), colour="navy")
        sheet = with_text(sheet, value, size=18, at=(200, 76 + 50 * row), colour="black")
    sheet = with_text(sheet, "C01X00T47", size=18, at=(480, 20), colour="black")
    zone = "P<UTOBRANDVOLD<<TOVE<MARIE".ljust(44, "<") + "\nC01X00T478UTO6103047F3101012".ljust(
        44, "<"
    )
    return with_text(sheet, zone + "0", size=20, at=(24, 340), colour="black")


def with_plate(pixels, text, *, ground="white", ink="black", band=True, at=(40, 80), height=40):
    """A copy with a number plate of European proportions, with or without the blue band."""
    image, (left, top) = Image.fromarray(pixels).copy(), at
    right, bottom, draw = left + 4.7 * height, top + height, ImageDraw.Draw(image)
    draw.rectangle((left, top, right, bottom), ground, ink, 2)
    if band:
        draw.rectangle((left + 2, top + 2, left + 0.45 * height, bottom - 2), (0, 51, 153))
    middle = (left + right + band * 0.4 * height) / 2, (top + bottom) / 2
    draw.text(middle, text, ink, ImageFont.load_default(0.72 * height), anchor="mm")
    return np.array(image)


def barcode(text, kind="QRCode", scale=4):
    symbol = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind))
    return np.array(zxingcpp.write_barcode_to_image(symbol, scale=scale))


def normalised(rgb):
    """As an ImageNet model takes it: float32, channels first."""
    return ((rgb / np.float32(255) - IMAGENET_MEAN) / IMAGENET_DEVIATION).transpose(2, 0, 1)


def encoded(pixels, format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def dicom(pixels=None, **tags):
    """A grey DICOM file with these tags, by keyword. Three axes make it a run of frames."""
    from pydicom import Dataset, uid

    dataset = Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.SOPInstanceUID = "1.2.826.0.1.3680043.8.498.1"
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.update(tags)
    pixels = radiograph(64) if pixels is None else pixels
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize, generate_instance_uid=False)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def photo_with_exif(pixels=None, *, position=True, format="JPEG", **tags):
    """A picture file with these EXIF tags, by keyword, and a GPS position."""
    exif = Image.Exif()
    for keyword, value in tags.items():
        exif[ExifTags.Base[keyword]] = value
    if position:
        exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (48.0, 8.0, 14.5), 3: "E", 4: (11.0, 34.0, 31.8)}
    return encoded(still_life() if pixels is None else pixels, format, exif=exif.tobytes())


def word_pieces(path):
    """A small BERT-like tokenizer.json that can spell any ASCII text."""
    pieces = [f"[unused{index}]" for index in range(1000)]
    pieces[0], pieces[100:103] = "[PAD]", ["[UNK]", "[CLS]", "[SEP]"]
    pieces += [*string.ascii_letters, *string.digits, *string.punctuation]
    pieces += [f"##{character}" for character in string.ascii_letters + string.digits]
    pieces += ["the", "was", "please", "write", "call", "today", "weather", "good", "mail"]
    return load_tokenizer(write_tokenizer(path, pieces, lowercase=False), "the tokenizer")


def token_ids(tokenizer, *texts, length=64):
    rows = [tokenizer.encode(text, max_length=length).ids for text in texts]
    return np.array([row + [tokenizer.pad_id] * (length - len(row)) for row in rows], np.int64)
