"""The file that answers the report's DPIA questions, on its way through the gate."""

from pathlib import Path

import pytest

from trtguard.core.config.dpia import DpiaAnswers
from trtguard.core.errors import UsageError
from trtguard.core.snapshot import open_snapshot
from trtguard.pipeline.answers import copy_answers

OPTIONS = ("model.onnx", "--precision", "fp16", "--backend", "none", "--dpia", "dpia.toml")


def answers(text, name="dpia.toml", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    with open_snapshot() as snapshot:
        return copy_answers(snapshot, Path(name))


def test_the_template_asks_every_question_and_answers_none(trtguard):
    assert trtguard("init", "--dpia").code == 0
    text = Path("dpia.toml").read_text()
    assert answers(text) == {} and all(f"\n{key} = " in text for key in DpiaAnswers.questions())
    assert [trtguard("init", *more).code for more in (["--dpia"], ["--dpia", "a.onnx"], [])] == [
        2
    ] * 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_answers_keep_their_lines_and_lose_their_frame(encoding):
    text = "purpose = '''\r\n  影像分诊：\r\n    - Befunde\r\n'''\r\nbuild_data = ' '\r\n"
    assert answers(text, encoding=encoding) == {"purpose": "影像分诊：\n  - Befunde"}


@pytest.mark.parametrize(
    ("text", "name", "step"),
    [
        ("purpos = 'Triage'", "dpia.toml", 'Did you mean "purpose"?'),
        ("purpose = Triage", "dpia.toml", "is not valid TOML"),
        ("gpu_sharing = false", "dpia.toml", "should be a valid string"),
        (r'purpose = "See C:\files"', "dpia.toml", "a backslash starts an escape"),
        ("version = 2", "dpia.toml", "Upgrade trtguard"),
        ("purpose = 'Triage'", "dpia.txt", "must end in .toml"),
    ],
)
def test_a_wrong_file_is_named_with_what_to_do(text, name, step):
    with pytest.raises(UsageError) as error:
        answers(text, name)
    assert str(error.value).startswith(name) and step in str(error.value)


def test_check_finds_what_an_escape_spells_and_a_personal_name_in_one_run(trtguard, project):
    Path("dpia.toml").write_text(r'purpose = "Ask marta.vogel\u0040klinik-nord.de."')
    run = trtguard("check", *OPTIONS, "--name", "marta_vogel")
    assert run.code == 1 and "vogel" not in run.output
    assert all(each in run.err for each in ("EMAIL_ADDRESS", "a role or a team", "another name"))


def test_a_build_refuses_personal_data_even_in_a_key_that_an_error_would_quote(trtguard, leftovers):
    Path("dpia.toml").write_text('"marta.vogel@klinik-nord.de" = "Approved."')
    run = trtguard("build", *OPTIONS, "--out", "out", "--unsigned")
    assert (run.code, leftovers()) == (1, [])
    assert "a role or a team" in run.out and "vogel" not in run.output
