"""JSON, YAML, TOML and XML."""

import json

import numpy as np
import pytest
import yaml

from tests.support.containers import GREY, npy, polygraphy
from trtguard.formats.items import Column, Tensor

ADDRESS = "marta.vogel@klinik-nord.de"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"ward": 3,\n "patient": [{\n "name": "Rose"}]}'),
        ("a.jsonl", '{"ward": 3}\n\n{"patient": {"name": "Rose"}}\n'),
        ("a.yaml", "ward: 3\npatient:\n  - name: Rose\n"),
        ("a.yaml", "ward: 3\n---\npatient: {name: 'Rose'}\n"),
        ("a.toml", 'ward = 3\n[[patient]]\nname = "Rose"\n'),
        ("a.toml", "ward = [\n3]\npatient = [{age = 3, name = 'Rose'}]\n"),
        ("a.toml", "ward = 3\n\npatient.'name' = '''Rose'''\n"),
        ("a.xml", "<?xml version='1.0'?>\n<patient>\n<name>Rose</name></patient>"),
        ("a.xml", "<?xml version='1.0'?>\n\n<patient name='Rose'/>"),
        ("a.xml", "<patient>\n<name>\n<![CDATA[Rose]]></name></patient>"),
    ],
)
def test_a_value_comes_with_its_keys_and_its_line(contents, name, text):
    found = contents(name, text)
    assert found.column("patient.name") in (["Rose"], [None, "Rose"])  # In the second record.
    assert found.lines_of("Rose") == {3}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"to": "VALUE", "to": "nobody"}'),
        ("a.json", '{"a": 1, // VALUE\n "b": 2,}'),
        ("a.json", "{'to': 'VALUE'}"),
        ("a.json", '{"a": [1, 2, 3, 4, 5, 6, 7, 8, "VALUE"]}'),
        ("a.jsonl", '{"a": "cut sho\n{"to": "VALUE"}'),
        ("a.yaml", "to: VALUE\nto: nobody\n"),
        ("a.yaml", "a: [unclosed\nto: VALUE\n"),
        ("a.yaml", "? [VALUE]\n: 1\n"),
        ("a.yaml", "a: !!python/object/apply:os.getcwd [VALUE]\n"),
        ("a.toml", 'to = "VALUE"\nto = "nobody"\n'),
        ("a.toml", '["VALUE"]\na = 1\n'),
        ("a.xml", "<?note VALUE?><a/>"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY to "VALUE">]><a/>'),
        ("a.xml", '<a xmlns:b="mailto:VALUE"/>'),
        ("a.xml", "<a>text<b/>VALUE</a>"),
    ],
)
def test_what_a_parser_would_drop_or_refuse_is_read(contents, name, text):
    found = contents(name, text.replace("VALUE", ADDRESS))
    assert found.holding(ADDRESS)
    assert not found.reasons


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"n": 4111111111111111111}'),
        ("a.json", '{"n": [1, 2, 3, 4, 5, 6, 7, 4111111111111111111]}'),
        ("a.yaml", "n: [1, 2, 3, 4, 5, 6, 7, 8.5, 4111111111111111111]"),
        ("a.json", '{"n": [1, 2, 3, 4, 5, 6, 7, 8.5, 4111111111111111111]}'),
        ("a.toml", "n = 4111111111111111111"),
    ],
)
def test_a_long_number_keeps_its_digits(contents, name, text):
    assert contents(name, text).holding("4111111111111111111")


def test_yaml_does_not_turn_a_phone_number_into_another_number(contents):
    phones = ["+442079460018", *["02079460019"] * 8]
    assert contents("a.yaml", f"phone: [{', '.join(phones)}]").column("phone") == phones


@pytest.mark.parametrize(
    "text", ["<f name='patient_name'>Rose</f>", "<f key='patient_name' value='Rose'/>"]
)
def test_an_xml_attribute_that_names_a_field_is_its_context(contents, text):
    assert contents("a.xml", text).column("f.patient_name") == ["Rose"]


def test_aliases_and_entities_are_not_expanded(contents):
    aliases = "a0: &a0 [x]\n" + "".join(
        f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 30)
    )
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 9}">' for n in range(1, 30))
    for name, text in (("a.yaml", aliases), ("a.xml", f"<!DOCTYPE a [{entities}]><a>&e29;</a>")):
        assert sum(len(value) for value, _, _ in contents(name, text).values()) < 2 * len(text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"a":' * 5000),
        ("a.xml", "<a>" * 5000 + "</a>" * 5000),
    ],
    ids=["json", "xml"],
)
def test_endless_nesting_is_not_scanned(contents, name, text):
    assert "levels deep" in contents(name, text).reasons[0]


def test_a_long_json_file_is_read_in_runs_with_true_lines(contents):
    rows = [{"id": n, "note": "within tolerance " * 9} for n in range(30_000)] + [{"note": ADDRESS}]
    found = contents("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert found.lines_of(ADDRESS) == {30_001}
    assert len([item for item in found.of(Column) if item.context == "note"]) > 1


@pytest.mark.parametrize(("name", "dump"), [("a.json", json.dumps), ("a.yaml", yaml.safe_dump)])
def test_lists_of_numbers_are_tensors_named_by_their_key(contents, name, dump):
    tensors = contents(name, dump({"image": GREY.tolist()})).of(Tensor)
    assert [(tensor.name, tensor.array.squeeze().shape) for tensor in tensors] == [
        ("image", GREY.shape)
    ]


def test_polygraphy_gives_each_input_of_each_iteration_and_no_other_sample(contents):
    feeds = [{"image": GREY + n, "age": np.array([n])} for n in range(2)]
    found = contents("inputs.json", polygraphy(*feeds))
    assert [tensor.name for tensor in found.of(Tensor)] == ["image", "image", "age", "age"]
    assert not any(column.sample for column in found.of(Column))


def test_early_polygraphy_files_are_read(contents):
    text = json.dumps([{"image": {"array": npy(GREY).decode("latin-1")}}])
    (tensor,) = contents("inputs.json", text).of(Tensor)
    assert (tensor.name, tensor.array.tolist()) == ("image", GREY.tolist())
