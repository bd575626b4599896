"""FHIR, HL7 version 2 and CDA are read by their fields, and still parse once they are scrubbed."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest

from tests.support.detectors import in_file
from tests.support.scrubbers import scrubber

PATIENT = {
    "resourceType": "Patient",
    "identifier": [{"system": "urn:example:mrn", "value": "448120"}],
    "name": [{"use": "official", "family": "Brandvold", "given": ["Tove"]}],
    "telecom": [{"system": "phone", "value": "3128674410"}],
    "birthDate": "1961-03-04",
    "address": [{"line": ["Solbakken"], "city": "Lillevik", "country": "NO"}],
    "generalPractitioner": [{"reference": "Practitioner/7", "display": "Qwzx"}],
    "managingOrganization": {"reference": "Organization/1", "display": "Nordklinik"},
}
THINGS = [
    {"resourceType": "Organization", "name": "Marta Vogel", "identifier": [{"value": "91654"}]},
    {
        "resourceType": "Observation",
        "identifier": [{"value": "6323001"}],
        "code": {"coding": [{"system": "http://loinc.org", "display": "Marta Vogel score"}]},
        "subject": {"reference": "Group/3", "display": "Herd"},
        "valueQuantity": {"system": "http://unitsofmeasure.org", "value": 3128674},
    },
]
FOUND = {
    ("RECORD_NUMBER", "448120"),
    ("PERSON", "Brandvold"),
    ("PERSON", "Tove"),
    ("PERSON", "Qwzx"),
    ("PHONE_NUMBER", "3128674410"),
    ("DATE_OF_BIRTH", "1961-03-04"),
    ("STREET_ADDRESS", "Solbakken"),
    ("STREET_ADDRESS", "Lillevik"),
}
CDA = """<?xml version="1.0"?>
<ClinicalDocument xmlns="urn:hl7-org:v3">
 <code code="34133-9" displayName="Marta Vogel score"/>
 <recordTarget><patientRole>
  <id root="2.16.840.1.113883.19" extension="448120"/>
  <addr><streetAddressLine>Solbakken</streetAddressLine><city>Lillevik</city></addr>
  <telecom value="tel:3128674410"/>
  <patient>
   <name><given>Tove</given><family>Brandvold</family></name>
   <birthTime value="1961-03-04"/>
  </patient>
  <providerOrganization><id extension="91654"/><name>Nordklinik</name></providerOrganization>
 </patientRole></recordTarget>
 <author><assignedAuthor><assignedPerson><name>Qwzx</name></assignedPerson></assignedAuthor></author>
</ClinicalDocument>
"""
MESSAGE = (
    "MSH|^~\\&|LAB|NORD|||20240102||ADT^A01|7|P|2.5\r"
    "PID|1||448120^^^HOSP^MR~77123^^^HOSP^PI||BRANDVOLD^TOVE^A||19610304|F|||"
    "Solbakken^^Lillevik||^PRN^PH^^^312^8674410\r"
    "NK1|1|QWZX^OLA|SPO\r"
    "PV1|1|I|W2^12||||4711^XZWQ^INES\r"
    "OBX|1|NM|2345-7^Glucose^LN||182|mg/dL||A\r"
)
IN_MESSAGE = {
    ("RECORD_NUMBER", "448120"),
    ("RECORD_NUMBER", "77123"),
    ("RECORD_NUMBER", "4711"),
    *(("PERSON", name) for name in ("BRANDVOLD", "TOVE", "QWZX", "OLA", "XZWQ", "INES")),
    ("DATE_OF_BIRTH", "19610304"),
    ("STREET_ADDRESS", "Solbakken"),
    ("STREET_ADDRESS", "Lillevik"),
    ("PHONE_NUMBER", "8674410"),
}


def as_xml(name, value):
    if isinstance(value, list):
        return "".join(as_xml(name, each) for each in value)
    if not isinstance(value, dict):
        return "" if name == "resourceType" else f'<{name} value="{value}"/>\n'
    inner = "".join(as_xml(*pair) for pair in value.items())
    kind = value.get("resourceType")
    return f"<{name}><{kind}>{inner}</{kind}></{name}>" if kind else f"<{name}>{inner}</{name}>"


def lines_of_json(text):
    return [json.loads(line) for line in text.splitlines()]


def pairs(text, name):
    return sorted((hit.rule, hit.value) for hit in in_file(text.encode(), name))


ENTRIES = [{"resource": each} for each in (PATIENT, *THINGS)]
RECORDS = {
    "bundle.json": (json.dumps({"resourceType": "Bundle", "entry": ENTRIES}, indent=1), json.loads),
    "sorted.json": (json.dumps(PATIENT, sort_keys=True), json.loads),
    "bulk.ndjson": ("\n".join(map(json.dumps, (*THINGS, PATIENT))), lines_of_json),
    "bundle.xml": (as_xml("Bundle", {"entry": ENTRIES}), ElementTree.fromstring),
    "summary.xml": (CDA, ElementTree.fromstring),
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_personal_field_is_found_once_and_scrubbed(name):
    text, parse = RECORDS[name]
    assert pairs(text, name) == sorted(FOUND)
    copy = scrubber().scrub(text.encode(), name).decode()
    parse(copy)
    assert [value for _, value in FOUND if value in copy] == []
    assert "Nordklinik" in copy and pairs(copy, name) == []


def test_a_contact_point_needs_no_resource_around_it():
    point = '{"system":"phone","value":"3128674410"}'
    assert pairs(point, "a.json") == [("PHONE_NUMBER", "3128674410")]


def test_a_record_in_running_text_is_found(found):
    assert {value for _, value in found(f"Received {CDA}")} >= {
        "448120", "Solbakken", "3128674410", "Tove", "Brandvold", "1961-03-04",
    }  # fmt: skip
    assert ("PERSON", "Qwzx") in found('sent {"family": "Qwzx", "given": ["Tove"]}')
    assert found('<font><family>Qwzx</family></font> {"family": "Felidae"}') == []


def in_a_cell(message):
    file = io.StringIO()
    csv.writer(file).writerows([["id", "message"], [1, message]])
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("a.hl7", str),
        ("a.txt", lambda message: message.replace("\r", "\r\n") * 3),
        ("a.csv", in_a_cell),
        ("a.json", lambda message: json.dumps({"message": message})),
    ],
)
def test_a_message_is_read_by_field_and_scrubbed(name, spell):
    assert set(pairs(spell(MESSAGE), name)) == IN_MESSAGE
    copy = scrubber().scrub(spell(MESSAGE).encode(), name).decode()
    assert [value for _, value in IN_MESSAGE if value in copy] == []
    assert pairs(copy, name) == []


def test_a_scrubbed_message_keeps_its_segments_and_fields():
    copy = scrubber().scrub(MESSAGE.encode(), "a.hl7").decode()
    for before, after in zip(MESSAGE.split("\r"), copy.split("\r"), strict=True):
        assert re.sub(r"[^|^~]", "", before) == re.sub(r"[^|^~]", "", after)
        assert before == after or before[:3] in ("PID", "NK1", "PV1")


def test_a_found_word_that_also_names_an_element_or_a_segment_leaves_that_alone():
    xml = "<Bundle><patient_name>Tove Tessmer</patient_name><Tessmer>\n<a/></Tessmer></Bundle>"
    root = ElementTree.fromstring(scrubber().scrub(xml.encode(), "a.xml"))
    assert root.findtext("patient_name") == "[REDACTED]"
    message = "MSH|^~\\&|A\rPID|1||448120||SPM^TOVE\rSPM|1||blood"
    copy = scrubber().scrub(message.encode(), "a.hl7").decode()
    assert [segment[:4] for segment in copy.split("\r")] == ["MSH|", "PID|", "SPM|"]
    assert copy.count("SPM") == 1


def test_a_message_has_its_own_delimiters(found):
    other = str.maketrans("|^~", "#$*")
    assert set(found(MESSAGE.translate(other))) == IN_MESSAGE


def test_a_lone_segment_counts_but_a_table_of_processes_does_not():
    assert pairs("PID|||448120^^^HOSP^MR||BRANDVOLD^TOVE||19610304", "a.txt") == [
        ("DATE_OF_BIRTH", "19610304"),
        ("PERSON", "BRANDVOLD"),
        ("PERSON", "TOVE"),
        ("RECORD_NUMBER", "448120"),
    ]
    assert pairs("PID|PPID|CPU|MEM|STATE|COMMAND\n4481|1|0.5|120|S|nginx\n", "ps.txt") == []
