import json
from pathlib import Path

import pytest

from tests.support.scans import EMAIL, write
from trtguard.model.generated import RECIPE_FILE
from trtguard.synth import sets
from trtguard.synth.recipe import Recipe

COLUMNS = {name: {"faker": name, "buckets": 64} for name in ("email", "name")}
TABLE, RECIPE = Path("set/people/000000.csv"), Path("set", RECIPE_FILE)


@pytest.fixture(autouse=True)
def _people(_own_directory):
    part = {"folder": "people", "generator": "table", "settings": {"columns": COLUMNS}}
    sets.generate(Recipe.model_validate({"samples": 5, "parts": [part]}), Path("set"))


def test_a_set_that_looks_personal_is_cleared_by_regeneration(scan):
    assert (scan("set").code, scan(TABLE).code) == (0, 0)
    RECIPE.unlink()
    assert scan("set").code == 1


def test_a_real_record_beside_the_set_is_found(scan):
    write("set/people/000001.csv", f"email\n{EMAIL}\n")
    assert scan("set").found == [("EMAIL_ADDRESS", "set/people/000001.csv", 2)]


def test_a_real_record_inside_a_generated_file_is_found_even_after_a_clean_scan(scan):
    assert scan("set").code == 0
    write(TABLE, TABLE.read_text() + f"{EMAIL},x\n")
    report = scan(TABLE)
    assert ("EMAIL_ADDRESS", str(TABLE), 7) in report.found
    assert "--renew" in report["warnings"][0]["message"]


def test_a_value_hidden_in_the_recipe_is_found_through_any_of_its_files(scan):
    recipe = json.loads(RECIPE.read_text())
    recipe["parts"][0]["settings"]["columns"]["contact"] = {"categories": [EMAIL]}
    report = scan(sets.generate(Recipe.model_validate(recipe), Path("set"))[-1])
    assert [(rule, file) for rule, file, _ in report.found] == [("EMAIL_ADDRESS", str(RECIPE))]


@pytest.mark.parametrize("content", ['{"synthetic": true}', "", '{"version": 9}'])
def test_a_marker_that_is_no_recipe_clears_nothing(scan, content):
    write(RECIPE, content)
    report = scan("set")
    assert (report.code, "cannot be used" in report["warnings"][0]["message"]) == (1, True)


def test_a_trusted_key_that_cannot_be_read_is_named_and_the_set_is_regenerated(scan):
    write("trtguard.toml", '[data]\ntrusted_keys = ["absent.pub"]\n')
    report = scan("set")
    assert (report.code, "absent.pub" in report.output) == (0, True)
