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
