from pathlib import Path

import pytest
import tomllib

from trtguard.core.config import Config, load_config
from trtguard.core.errors import UsageError

FIXTURE = Path(__file__).parent.parent / "fixtures/config-v1/trtguard.toml"


def test_the_file_is_found_up_to_the_git_root_and_its_paths_are_relative_to_it(monkeypatch):
    Path("repo/.git").mkdir(parents=True)
    Path("repo/a/b").mkdir(parents=True)
    Path("repo/trtguard.toml").write_text('[build]\nout = "bundle"\nkey = "keys/ci.key"')
    root = Path("repo").resolve()
    monkeypatch.chdir("repo/a/b")
    config = load_config()
    assert config.build.out.resolve() == root / "bundle"
    assert Path(config.build.key).resolve() == root / "keys/ci.key"
    assert config.waivers_file.resolve() == root / "trtguard-waivers.toml"


@pytest.mark.parametrize("repository", [True, False])
def test_a_file_above_the_project_cannot_relax_the_gate(monkeypatch, repository):
    Path("trtguard.toml").write_text('[rules]\ndisable = ["PERSON"]')
    Path("project/.git" if repository else "project").mkdir(parents=True)
    monkeypatch.chdir("project")
    assert load_config().rules.disable == ()


def test_a_flag_wins_and_an_absent_flag_changes_nothing():
    Path("trtguard.toml").write_text('[build]\nworkspace = 5\ntimeout = 9\ngpus = ["8.6", 89]')
    config = load_config().override(build={"workspace": 7, "timeout": None, "gpus": ()})
    assert (config.build.workspace, config.build.timeout) == (7, 9)
    assert config.build.gpus == ("sm86", "sm89")
    assert config.file == Path("trtguard.toml")


def test_shapes_are_read_as_trtexec_spells_them():
    config = Config().override(build={"min_shapes": "'input:0':1x3x8,mask:2"})
    assert config.build.min_shapes == {"input:0": (1, 3, 8), "mask": (2,)}
    with pytest.raises(UsageError, match="spell shapes as input:1x3x224x224"):
        Config().override(build={"min_shapes": "1,3,8"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(encoding):
    Path("trtguard.toml").write_bytes('[rules]\r\ndeny = ["项目"]\r\n'.encode(encoding))
    assert load_config().rules.deny == ("项目",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[build]\nprecison = []", 'Did you mean "build.precision"'),
        ("samples = 3", '"samples" is not a setting. Did you mean'),
        ("[scan]\njobs = 0", '"scan.jobs": Input should be greater than 0'),
        ("[scan", "not valid TOML"),
        ('[release]\nbuilders = [""]', '"release.builders.0": it is empty'),
        ('[build]\nout = "builds\\tuned"', '"build.out": .*single quotes'),
        ('[build]\nprecision = ["int4"]', r"or 'int8'\.$"),
        ("version = 2", "Upgrade trtguard"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(text, message):
    Path("trtguard.toml").write_text(text)
    with pytest.raises(UsageError, match=f"trtguard.toml.*{message}"):
        load_config()


def test_an_error_never_quotes_a_value():
    Path("trtguard.toml").write_text('[scan]\njobs = "marta@example.org"')
    with pytest.raises(UsageError) as raised:
        load_config()
    assert "marta" not in str(raised.value)


def test_format_version_1_opens_whole():
    def keys(table, prefix=""):
        for key, value in table.items():
            yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    config = load_config(FIXTURE)
    loaded = set(keys(config.model_dump(exclude_unset=True)))
    for key in keys(tomllib.loads(FIXTURE.read_text())):
        assert any(name == key or name.startswith(f"{key}.") for name in loaded)
    assert config.release.env["prod"].approvals == 2
    assert config.build.max_shapes == {"input": (16, 3, 224, 224)}


@pytest.mark.parametrize("regex", ['"\\bEMP"', "'''\n\\bEMP\n'''", "'\\bEMP'"])
def test_a_regex_means_the_same_in_any_quotes(regex):
    Path("trtguard.toml").write_text(f'[[rules.patterns]]\nname = "A"\nregex = {regex}')
    assert load_config().rules.patterns[0].regex == r"\bEMP"


def test_an_empty_path_is_unset_and_not_the_projects_folder():
    Path("trtguard.toml").write_text('data.calib = ""\nbuild.key = " "\nrelease.env.prod.to = ""')
    config = load_config()
    assert [config.data.calib, config.build.key, config.release.env["prod"].to] == [None] * 3
