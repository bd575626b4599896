import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomllib

from tests.support.models import classifier
from tests.support.reference_pages import pages
from trtguard.core.config import Config, load_config
from trtguard.core.config.dpia import DpiaAnswers
from trtguard.scan.rules import RULES
from trtguard.scan.waivers.file import Waiver

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_readme_s_commands_lead_to_a_verified_bundle():
    (script,) = [block for block in blocks(PAGES[0], "sh") if "trtguard build" in block]
    lines = script.splitlines()
    classifier("resnet18.onnx")  # `make demo` runs the same commands on the real ResNet-18.
    commands = "\n".join(line for line in lines if line.startswith("trtguard "))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", commands], env=os.environ | path, input=b"", check=True)
    assert "trtguard verify" in commands
    assert Path("bundle/resnet18.int8.engine").read_bytes().startswith(b"vtrt")


def test_the_reference_pages_are_current():
    for name, text in pages().items():
        assert (ROOT / "docs" / name).read_text() == text, "Run `make docs`."


def test_every_setting_is_on_the_configuration_page():
    sections = Config.model_json_schema()["$defs"].values()
    page = pages()["configuration.md"]
    keys = {key for section in sections for key in section.get("properties", ())}
    assert {key for key in keys if not re.search(rf"`{key}`|\.{key}[].]", page)} == set()


def test_every_example_of_settings_loads():
    for block in (block for page in PAGES for block in blocks(page, "toml")):
        if block.startswith("[[waiver]]"):
            assert Waiver.model_validate(tomllib.loads(block)["waiver"][0])
        elif block.startswith("# dpia.toml"):
            assert DpiaAnswers.model_validate(tomllib.loads(block)).given
        else:
            Path("trtguard.toml").write_text(block, encoding="utf-8")
            assert load_config().model_fields_set


def test_every_rule_has_a_section_on_the_page_that_its_reports_name():
    for rule in RULES.values():
        assert re.search(rf"(?m)^#+ {rule.id}$", (ROOT / rule.docs).read_text()), rule.id


def test_every_environment_variable_is_in_the_docs():
    source = "".join(path.read_text() for path in (ROOT / "trtguard").rglob("*.py"))
    docs = "".join(page.read_text() for page in PAGES)
    assert {name for name in re.findall(r'"(TRTGUARD_\w+)"', source) if name not in docs} == set()


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if page.name not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
