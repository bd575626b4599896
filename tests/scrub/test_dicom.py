"""A scrubbed DICOM file keeps the attributes that its kind of file must have."""

import io
import shutil
import zipfile
from pathlib import Path

import pydicom
from pydicom import Dataset

from tests.support import pictures

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def test_type_1_attributes_get_dummies_and_type_2_are_emptied(scrubbed):
    frame = item(FrameContentSequence=[item(FrameAcquisitionDateTime="20240517093012")])
    code = item(CodeValue="E4417", CodingSchemeDesignator="99X", CodeMeaning="Qwyx")
    data = pictures.dicom(
        ContentDate="20240517",
        ContentTime="093012",
        DeviceSerialNumber="SN4417",
        PerFrameFunctionalGroupsSequence=[frame],
        OperatorIdentificationSequence=[item(PersonIdentificationCodeSequence=[code])],
        AcquisitionContextSequence=[item(TextValue="Qwyx")],
        StudyDate="20240517",
        InstitutionAddress="Qwyx 4",
    )
    data = scrubbed(data)
    assert [value for value in (b"20240517", b"093012", b"4417", b"Qwyx") if value in data] == []
    copy = pydicom.dcmread(io.BytesIO(data))
    assert (copy.ContentDate, copy.ContentTime) == ("19000101", "000000")
    assert copy.DeviceSerialNumber == "[REDACTED]"
    assert copy.PerFrameFunctionalGroupsSequence[0].FrameContentSequence[0].FrameAcquisitionDateTime
    assert copy.OperatorIdentificationSequence[0].PersonIdentificationCodeSequence[0].CodeValue
    assert copy["StudyDate"].is_empty and copy["AcquisitionContextSequence"].is_empty
    assert "InstitutionAddress" not in copy


def test_a_structured_report_keeps_its_items_without_their_words(scrubbed):
    data = (SAMPLES / "test-SR.dcm").read_bytes()
    original, copy = (pydicom.dcmread(io.BytesIO(each)) for each in (data, scrubbed(data)))
    before, after = (
        [element.value for element in each.iterall() if element.keyword == "TextValue"]
        for each in (original, copy)
    )
    assert before and after == ["[REDACTED]"] * len(before)


def test_a_dicomdir_is_left_out_with_a_notice(trtguard):
    Path("disc").mkdir()
    shutil.copy(SAMPLES / "dicomdirtests/DICOMDIR", "disc")
    Path("disc/IM1").write_bytes(pictures.dicom(PatientName="Vogel^Marta"))
    with zipfile.ZipFile("disc/more.zip", "w") as archive:
        archive.write("disc/DICOMDIR", "DICOMDIR"), archive.write("disc/IM1", "IM1")
    run = trtguard("scrub", "disc", "--out", "copy")
    assert run.code == 0 and run.out.count("a DICOMDIR is left out") == 2
    assert sorted(path.name for path in Path("copy").iterdir()) == ["IM1", "more.zip"]
    assert zipfile.ZipFile("copy/more.zip").namelist() == ["IM1"]
