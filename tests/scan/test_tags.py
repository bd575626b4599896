import pytest
from pydicom.datadict import dictionary_VR, tag_for_keyword

from tests.support import pictures
from tests.support.detectors import dispatcher, in_file, rules
from trtguard.formats.items import Location, Tag


def judge(scheme, key, value, code=None, vr=None):
    return rules(dispatcher().find([Tag(scheme, key, value, Location(), code, vr)]))


def judge_dicom(keyword, value):
    return judge("dicom", keyword, value, tag_for_keyword(keyword), dictionary_VR(keyword))


@pytest.mark.parametrize(
    ("scheme", "key", "value", "rule"),
    [
        ("gps", "GPSLatitude", "48.0 8.0 14.5", "GPS_LOCATION"),
        ("xmp", "exif:GPSLongitude", "11,34.53E", "GPS_LOCATION"),
        ("xmp", "drone-dji:GpsLatitude", "+48.1373", "GPS_LOCATION"),
        ("exif", "Artist", "mv", "OWNER_METADATA"),
        ("exif", "CameraOwnerName", "张伟", "OWNER_METADATA"),
        ("exif", "BodySerialNumber", "082021004417", "OWNER_METADATA"),
        ("iptc", "By-line", "Marta Vogel", "OWNER_METADATA"),
        ("png", "Author", "Marta Vogel", "OWNER_METADATA"),
        ("xmp", "Iptc4xmpExt:PersonInImage", "Oma", "PERSON"),
        ("xmp", "mwg-rs:Regions/mwg-rs:RegionList/mwg-rs:Name", "Oma", "PERSON"),
        ("exif", "UserComment", "ask marta.vogel@klinikum.de", "EMAIL_ADDRESS"),
        ("nifti", "descrip", "VOGEL^MARTA", "DICOM_IDENTIFIER"),
    ],
)
def test_personal_metadata_is_found(scheme, key, value, rule):
    assert rule in judge(scheme, key, value)


@pytest.mark.parametrize(
    ("scheme", "key", "value"),
    [
        ("gps", "GPSLatitude", "0.0 0.0 0.0"),
        ("gps", "GPSLatitude", "nan nan nan"),
        ("gps", "GPSLatitudeRef", "N"),
        ("gps", "GPSVersionID", "2 3 0 0"),
        ("exif", "Make", "Victor Hasselblad"),
        ("exif", "LensModel", "Carl Zeiss Planar 50mm"),
        ("exif", "DateTimeOriginal", "2021:03:04 10:11:12"),
        ("exif", "Artist", "unknown"),
        ("exif", "Artist", "[REDACTED]"),
        ("png", "Software", "Matplotlib version3.9.2, https://matplotlib.org/"),
        ("document", "creator", "openpyxl"),
    ],
)
def test_technical_metadata_is_clean(scheme, key, value):
    assert judge(scheme, key, value) == set()


@pytest.mark.parametrize(
    ("keyword", "value", "rule"),
    [
        ("PatientName", "Qwyx^Zorbu", "DICOM_IDENTIFIER"),
        ("PatientName", "张^伟", "DICOM_IDENTIFIER"),
        ("PatientName", "Anon^Marta", "DICOM_IDENTIFIER"),
        ("PatientID", "4417093", "DICOM_IDENTIFIER"),
        ("PatientBirthDate", "19610101", "DICOM_IDENTIFIER"),
        ("PatientAge", "097Y", "DICOM_IDENTIFIER"),
        ("AccessionNumber", "A2291", "DICOM_IDENTIFIER"),
        ("InstitutionName", "Klinikum Nord", "DICOM_IDENTIFIER"),
        ("OperatorsName", "mv", "DICOM_IDENTIFIER"),
        ("SeriesDescription", "VOGEL^MARTA axial", "DICOM_IDENTIFIER"),
        ("ImageComments", "call +44 20 7946 0958", "PHONE_NUMBER"),
        ("StudyDate", "20210304", "DICOM_DATE"),
    ],
)
def test_an_identifying_dicom_tag_is_found(keyword, value, rule):
    assert rule in judge_dicom(keyword, value)


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("PatientName", "ANONYMOUS"),
        ("PatientName", "Anonymized^^"),
        ("PatientName", "匿名"),
        ("PatientID", "ANON0042"),
        ("PatientID", "000000"),
        ("PatientID", "pseudonym-" + "b" * 20),
        ("PatientBirthDate", "19000101"),
        ("PatientAge", "061Y"),
        ("PatientSex", "F"),
        ("PatientPosition", "HFS"),
        ("StudyDate", "20210101"),
        ("StudyDescription", "Head^Routine"),
        ("SeriesDescription", "AX T2 FLAIR"),
        ("Manufacturer", "Philips"),
        ("SOPInstanceUID", "1.2.840.113619.2.55.3.604688119.971.1600000000.123"),
        ("PixelSpacing", "0.4111111111111111\\0.5"),
    ],
)
def test_a_placeholder_or_technical_dicom_tag_is_clean(keyword, value):
    assert judge_dicom(keyword, value) == set()


def test_a_private_dicom_tag_is_judged_by_its_type_and_text():
    assert judge("dicom", "", "Qwyx", 0x00091001, "PN") == {"DICOM_IDENTIFIER"}
    assert judge("dicom", "", "m.vogel@klinikum.de", 0x00091001, "LO") == {"EMAIL_ADDRESS"}
    assert judge("dicom", "", "GEMS_IDEN_01", 0x00090010, "LO") == set()


def test_the_identity_removed_flag_is_not_trusted():
    file = pictures.dicom(PatientName="Vogel^Marta", PatientIdentityRemoved="YES")
    assert rules(in_file(file)) == {"DICOM_IDENTIFIER"}


def test_a_photo_s_position_and_owner_are_found():
    found = rules(in_file(pictures.photo_with_exif(Artist="mv")))
    assert found == {"GPS_LOCATION", "OWNER_METADATA"}
