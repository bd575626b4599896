"""The pre-filter changes the time that a search takes, and nothing else."""

import random
import sys

import pytest
from faker import Faker

from tests.support.identifiers import examples
from trtguard.core.config.rules import RuleSettings
from trtguard.scan.detectors.text import matching, prefilter, search
from trtguard.scan.detectors.text.catalogue import TEXT_RULES
from trtguard.scan.detectors.text.detector import TextDetector
from trtguard.scan.detectors.text.disk_cache import load_or_make
from trtguard.scan.detectors.text.prefilter import open_prefilter
from trtguard.scan.detectors.text.rule import Hint
from trtguard.scan.rules import RULES

PATTERNS_ONLY = RuleSettings(enable=tuple(rule for rule in RULES if not RULES[rule].default))
HINTS = (Hint("needle"),)
KINDS = ("address", "phone_number", "ssn", "email", "iban", "credit_card_full", "ipv6", "ipv4")


@pytest.fixture(params=["saved", "deferred"])
def both_ways(monkeypatch, request):
    monkeypatch.setattr(prefilter, "_SHORT_RUN", 10**9)

    def run(texts, headers=("",)):
        def spans():
            detector = TextDetector(
                PATTERNS_ONLY, offline=False, trust_cache=request.param == "saved"
            )
            return [detector.spans(text, context=header) for text in texts for header in headers]

        with monkeypatch.context() as patch:
            patch.setattr(search.Tagger, "find", lambda *_: ())  # It uses no pre-filter.
            filtered = spans()
            patch.setattr(matching, "open_prefilter", lambda *_, **__: None)
            return filtered, spans()

    return run


def test_hyperscan_accepts_every_hint():
    assert open_prefilter(matching.HINTS, trust_cache=True)
    assert open_prefilter((*matching.HEADER_HINTS.values(),), trust_cache=True)


@pytest.mark.parametrize("block", [7, 64])
def test_findings_are_the_same_where_values_cross_blocks(both_ways, monkeypatch, block):
    monkeypatch.setattr(prefilter, "BLOCK", block)
    filtered, unfiltered = both_ways(["。\n".join(text for _, text, _ in examples())])
    assert filtered == unfiltered
    assert len(filtered[0]) > 150


def test_findings_are_the_same_in_any_case_and_company(both_ways):
    draw = random.Random(0)
    texts = [spell(text) for _, text, _ in examples() for spell in (str, str.upper, str.lower)]
    for locale in ("en_US", "en_GB", "de_DE", "fr_FR", "es_ES", "pl_PL", "ru_RU", "zh_CN"):
        faker = Faker(locale)
        faker.seed_instance(0)
        texts += [getattr(faker, kind)() for kind in KINDS for _ in range(4)]
    joined = [draw.choice(" ,_\t").join(draw.sample(texts, 8)) for _ in range(40)]
    filtered, unfiltered = both_ways(texts + joined)
    assert filtered == unfiltered
    assert sum(map(len, filtered)) > 600


def test_headers_name_the_same_fields(both_ways):
    labels = [spec.labels for rule in TEXT_RULES for spec in rule.fields]
    headers = [word for each in labels for word in each.split("|") if word.isalpha()]
    filtered, unfiltered = both_ways(["A1234567"], [*headers, *(f"x.{h.upper()}" for h in headers)])
    assert filtered == unfiltered
    assert sum(map(len, filtered)) > 200


def test_a_build_compiles_the_prefilter_only_for_much_text(cache):
    deferred = open_prefilter.__wrapped__(HINTS, trust_cache=False)
    assert deferred.regions("a needle") and not deferred.regions("hay")
    assert not list(cache.glob("*/prefilter/*"))
    (regions,) = deferred.regions("hay " * 100_000 + "needle").values()
    assert regions[0][0] > 390_000 and list(cache.glob("*/prefilter/*"))


def test_without_hyperscan_there_is_no_prefilter(monkeypatch):
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    assert open_prefilter.__wrapped__(HINTS, trust_cache=True) is None


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRTGUARD_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9] + bytes(8) + b"x"])
def test_a_damaged_database_is_compiled_again(cache, damage):
    open_prefilter.__wrapped__(HINTS, trust_cache=True)
    (path,) = cache.glob("*/prefilter/*")
    path.write_bytes(damage(path.read_bytes()))
    assert open_prefilter.__wrapped__(HINTS, trust_cache=True).regions("a needle")


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file, not a folder")
    assert open_prefilter.__wrapped__(HINTS, trust_cache=True).regions("a needle")


def test_what_was_saved_is_used_only_when_the_cache_is_trusted(cache):
    load_or_make("words", "sources", lambda: b"forged", trust_cache=True)
    assert load_or_make("words", "sources", lambda: b"real", trust_cache=True) == b"forged"
    assert load_or_make("words", "other sources", lambda: b"real", trust_cache=True) == b"real"
    assert load_or_make("words", "sources", lambda: b"real", trust_cache=False) == b"real"
