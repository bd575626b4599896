"""The registry, the readers and the rewriters agree with one another."""

import inspect
import pkgutil
from typing import get_args

import pytest

from trtguard.formats import readers, registry
from trtguard.formats.readers.interface import load_reader
from trtguard.formats.registry import Format, ReaderName, RewriterName
from trtguard.scrub import rewriters
from trtguard.scrub.rewriters.interface import load_rewriter

READERS, REWRITERS = get_args(ReaderName), get_args(RewriterName)
FORMATS = {value for value in vars(registry).values() if isinstance(value, Format)}
FORMATS |= {known for _, known in registry._SIGNATURES}


def modules(package):
    return {module.name for module in pkgutil.iter_modules(package.__path__)} - {"interface"}


def test_every_reader_and_rewriter_belongs_to_a_format():
    # A workbook comes as a zip file, and a log is read as one only on request.
    assert modules(readers) - {"xlsx", "log"} == set(READERS)
    assert modules(rewriters) - {"xlsx"} == set(REWRITERS)
    assert {known.reader for known in FORMATS} == {*READERS, None}
    assert {known.rewriter for known in FORMATS} == {*REWRITERS, None}


@pytest.mark.parametrize("name", READERS)
def test_a_reader_takes_a_source(name):
    assert inspect.signature(load_reader(name).read).bind(source=None)


@pytest.mark.parametrize("name", REWRITERS)
def test_a_rewriter_takes_an_original(name):
    assert inspect.signature(load_rewriter(name).rewrite).bind(original=None)


def test_every_format_is_either_read_or_refused_with_a_reason():
    assert all(bool(known.reader) != bool(known.refusal) for known in FORMATS)


def test_every_format_that_is_read_can_be_rewritten():
    unchanged = {known for known in FORMATS if known.reader and not known.rewriter}
    assert unchanged == {registry.TOKENIZER, registry.ONNX_TENSOR}


def test_a_name_means_one_readable_format():
    names = [known.name for known in FORMATS if known.reader]
    assert len(set(names)) == len(names)
