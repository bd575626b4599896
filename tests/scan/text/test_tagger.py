"""The tagger finds names that no label points to, and judges a column as a whole."""

import json

import numpy as np
import pytest

from trtguard.core import downloads
from trtguard.core.config.rules import RuleSettings
from trtguard.core.digests import sha256_bytes
from trtguard.formats.items import TextKind
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.tagger import models, tokenizer
from trtguard.scan.detectors.text.tagger.tagging import open_networks

SENTENCES = """\
昨天«贺云骁»来门诊复查，血糖偏高。
«韩若岐»先生，本科学历
Frau «Obermeier» klagt über Schmerzen.
Pay «Victoria» $45
Patient «John Lewis» was admitted.
signed by «TAMSIN OKAFOR»
Le dossier de «Maëlle Kerbrat» est incomplet.
Ayer vino «Iñaki Berrondo» a recoger los resultados.
La signora «Pellegrinotti» non ha ancora pagato.
Gisteren heeft «Femke van der Zwaag» haar kaart geblokkeerd.
Wczoraj «Bogumiła Szczygieł» odebrała wyniki.
Ontem o «Gonçalo Teixeira» devolveu a encomenda.
"""
PEOPLE = ["Marta Vogel", "Daniel Okafor", "Priya Raman", "Tom Whitfield", "Elena Rossi"]
THINGS = {
    "brand": "Calvin Klein|Ralph Lauren|Nike|Levi's|Adidas|John Deere|Zara|Uniqlo",
    "model": "Ford Kuga|Opel Adam|Alfa Romeo Giulia|Renault Zoe|Škoda Octavia|Aston Martin DB9",
    "country": "Cabo Verde|Sierra Leone|Saint Lucia|Chad|Jordan|Burkina Faso|Georgia|San Marino",
    "security": "Avery Dennison|Baker Hughes|Eli Lilly|Boeing|Morgan Stanley|Intel|Kinder Morgan",
    "证券简称": "东方雨虹|贵州茅台|万华化学|海天味业|三一重工|中国平安|金龙鱼|周大生",
}
NOTES = ["left at the door", "blurred", "called twice, no answer", "box damaged", "paid in cash"]


@pytest.mark.parametrize("marked", SENTENCES.splitlines())
def test_a_name_in_a_sentence_is_found(found, marked):
    name = marked[marked.index("«") + 1 : marked.index("»")]
    assert found(marked.replace("«", "").replace("»", "")) == [("PERSON", name)]


@pytest.mark.parametrize("header", THINGS)
def test_a_column_of_things_is_quiet(found, header):
    values = THINGS[header].split("|")
    assert found(values, context=header) == []
    assert found(values[0], context=header) == []
    if header not in (
        "security",
        "brand",
    ):  # Most of those are named after people, so only the header tells.
        assert found("\n".join(values)) == []


@pytest.mark.parametrize("name", ["Marta Vogel", "ask Marta Vogel for the key"])
@pytest.mark.parametrize("rows", [1, 60])
def test_a_full_name_in_a_column_of_free_text_is_found(found, name, rows):
    notes = [
        f"{note} at gate {chr(65 + row % 26) * (1 + row // 26)}"
        for row in range(rows)
        for note in NOTES
    ]
    assert found([*notes, name, *NOTES], context="remark") == [("PERSON", "Marta Vogel")]


def test_in_a_column_of_people_every_cell_counts(found):
    cells = [*PEOPLE, "Summer Rain", "zzyx"]
    assert found([*cells, "N/A", "", "17"], context="who") == [("PERSON", cell) for cell in cells]


def test_people_among_companies_are_found(found):
    companies = [*THINGS["security"].split("|"), "Aldi Süd", "Shell plc", "Vodafone GmbH"]
    values = {value for _, value in found(companies + PEOPLE[:4], context="counterparty")}
    assert values >= {*PEOPLE[:4]}


def test_a_name_is_found_in_a_long_text_and_on_each_line_that_repeats_it(found):
    filler = "The ranges are measured once, and each later build reads them from the table. " * 200
    lines = [f"Order {number} was returned by Marta Vogel." for number in (101, 102)]
    assert found("\n".join([filler, *lines, filler])) == [("PERSON", "Marta Vogel")] * 2


def test_one_word_with_nothing_to_go_by_is_no_finding(found):
    assert found("Alice") == found("alice_001.png", kind=TextKind.NAME) == []


@pytest.mark.parametrize("name", ["coco.json", "a.jsonl", "kitti.yaml", "train/coco.json"])
def test_a_files_suffix_is_no_surname(found, name):
    assert found(name, kind=TextKind.NAME) == []


def test_an_address_that_no_pattern_knows_is_found(found):
    ((rule, value),) = found("Mi madre vive en Ronda de Segovia 14 desde marzo.")
    assert (rule, value) == ("STREET_ADDRESS", "Ronda de Segovia 14")


def test_each_of_the_taggers_rules_can_be_turned_off_alone(found):
    text = "Marta Vogel vive en Ronda de Segovia 14 desde marzo."
    for off, on in (("PERSON", "STREET_ADDRESS"), ("STREET_ADDRESS", "PERSON")):
        assert [rule for rule, _ in found(text, {"disable": [off]})] == [on]


def test_a_thorough_search_finds_more(detector):
    thorough = TextDetector(RuleSettings(), offline=False, thorough=True)
    texts = [f"ask {word} about it" for word in ("hunter", "sunny", "dale", "rose", "bo", "ming")]
    gate, scrub = ({t for t in texts if each.spans(t)} for each in (detector, thorough))
    assert gate < scrub


def test_a_window_scores_alike_in_any_batch():
    networks = open_networks(offline=False)
    lines = ("I met Anna there", "It rained all day")
    window, other = (networks.tokenizer.line(line)[:4] for line in lines)
    (alone,) = networks.encoder.logits(window[:0], [window])
    networks.encoder.forget()
    assert networks.encoder.logits(window[:0], [other, window])[1] == pytest.approx(alone, abs=1e-3)


def test_words_are_split_as_the_encoders_own_tokenizer_splits_them():
    from tokenizers import Tokenizer

    ours, path = open_networks(offline=False).tokenizer, downloads.fetch(models.VOCABULARY)
    library = Tokenizer.from_file(str(path)).compile()
    pieces = [piece for piece, _ in json.loads(path.read_bytes())["model"]["vocab"]]
    for word in {word for word in SENTENCES.replace("«", " ").split() if word.isalpha()}:
        ids = library.encode(word, add_special_tokens=False).ids
        assert ours.segment("▁" + word)[1] == [pieces[index] for index in ids]


def test_letter_case_and_joints_leave_a_names_pieces_alone():
    words = open_networks(offline=False).tokenizer
    spellings = ("John Smith", "JOHN SMITH", "john smith", "JohnSmith")
    rows = np.array([words.line(spelling) for spelling in spellings])
    assert len(np.unique(rows & tokenizer.PIECE_MASK, axis=0)) == 1
    assert len(np.unique(rows, axis=0)) == len(spellings)


def test_simplifying_keeps_every_offset_and_every_name():
    text = "a3f9c2e1b7d4_JohnSmith01.jpg 2026-03-01 {0: 'cat', 1: 'dog'} x7Kq2Zp9Lm"
    simple = "000000000000_JohnSmith00.jpg 0000000000 {0: 'cat'\n 0: 'dog'} 0000000000"
    assert tokenizer.simplified(text) == simple


@pytest.mark.parametrize("part", models.PREPARED)
def test_what_is_prepared_here_has_its_pinned_digest(part):
    """After training, this test's failures give the new digests."""
    assert sha256_bytes(models.prepare(part, offline=False)) == models.PREPARED[part]


def test_a_persons_file_is_found_among_files_of_things(found):
    things = f"{THINGS['model']}|{THINGS['country']}".split("|")
    files = [f"{name.replace(' ', '_')}_001.jpg" for name in things]
    assert found([*files, "john_smith.png"], kind=TextKind.NAME) == [("PERSON", "john_smith")]


def test_a_method_of_machine_learning_is_a_person_only_elsewhere(found):
    assert found("We train with Adam for ten epochs.") == []
    assert found("We went home with Adam after dinner.") == [("PERSON", "Adam")]


def test_a_person_is_found_in_a_remark_under_a_header_of_things_and_in_a_letterhead(found):
    assert found("trained by John Smith", context="model") == [("PERSON", "John Smith")]
    letterhead = "Nordwerk GmbH\nHamburg\nDeutschland\nDaniel Okafor"
    assert found(letterhead) == [("PERSON", "Daniel Okafor")]


def test_a_series_of_files_named_for_their_classes_is_quiet(found):
    classes = [
        "tench",
        "goldfish",
        "tabby",
        "Granny_Smith",
        "beagle",
        "Dandie_Dinmont",
        "lemon",
        "kit_fox",
        "canoe",
    ]
    assert found([f"n0{n}_{name}.JPEG" for n, name in enumerate(classes)], kind=TextKind.NAME) == []


def test_in_a_cell_a_data_sets_file_name_is_quiet_and_a_persons_is_not(found):
    for name in ("COCO_val2014_000000391895.jpg", "aachen_000019_left.png", "kitti_000001.png"):
        assert found([name], context="images.file_name") == []
    assert found(["img/john_smith_01.jpg"], context="file_name") == [("PERSON", "john_smith")]
