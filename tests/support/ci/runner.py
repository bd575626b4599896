"""What GitHub's and GitLab's runners have in common: an empty machine for each job."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

ROOT = Path(__file__).parents[3]
SERVER, REPOSITORY = "https://git.example", "ml/net"
# In place of a download, pip notes what it was asked for and links the code under test.
_PYTHON = """#!/bin/sh
case "$*" in
  "-I -m venv "*) mkdir -p "$4/bin" && cp "$0" "$4/bin/python" ;;
  "-I -m pip install "*)
    for package; do :; done
    echo "$package" >>"{installs}"
    printf '#!/bin/sh\\nexec "{python}" -P -m trtguard "$@"\\n' >"${{0%/*}}/trtguard"
    chmod +x "${{0%/*}}/trtguard" ;;
  *) exec "{python}" "$@" ;;
esac
"""
# Where this machine keeps the detector models, and its stand-ins for S3 and for TensorRT.
_MACHINE = re.compile(
    r"HOME|XDG_CACHE_HOME|HF_\w+|TRTGUARD_\w+_DIR|OMP_NUM_THREADS|STAND_IN_\w+|AWS_(ENDPOINT_URL|EC2_METADATA_DISABLED|CONFIG_FILE|SHARED_CREDENTIALS_FILE)"
)


def git(folder, *words):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "PATH": os.environ["PATH"]}
    command = ["git", "-C", folder, "-c", "user.name=tests", "-c", "user.email=", *words]
    return subprocess.check_output(command, env=settings, text=True).strip()


@dataclass
class Project:
    """A repository on a CI system, with its settings there."""

    origin: Path
    secrets: dict  # By environment.
    variables: dict = field(default_factory=dict)

    @property
    def commit(self):
        return git(self.origin, "rev-parse", "HEAD")


class Machine:
    """One job's disk, variables and log. It starts with no checkout and no trtguard."""

    def __init__(self):
        self.folder = Path(mkdtemp(prefix="job-", dir=Path.cwd()))
        self.workspace, self.python = self.folder / "workspace", self.folder / "python/bin/python3"
        self.log, self.code = "", 0
        self.workspace.mkdir()
        self.python.parent.mkdir(parents=True)
        (self.folder / "installs").touch()
        self.python.write_text(
            _PYTHON.format(python=sys.executable, installs=self.folder / "installs")
        )
        self.python.chmod(0o755)

    @property
    def installs(self):
        """What pip was asked to install, from the root of trtguard's checkout."""
        lines = (self.folder / "installs").read_text().splitlines()
        return [line.rpartition("tools/trtguard")[2] for line in lines]

    def clone(self, project, *, submodules, only=()):
        git(self.workspace, "clone", "--quiet", project.origin, ".")
        git(self.workspace, "checkout", "--quiet", "--detach")
        if only:
            git(self.workspace, "sparse-checkout", "set", *only)
        if submodules:
            (self.workspace / "tools").mkdir()
            (self.workspace / "tools/trtguard").symlink_to(ROOT)

    def bash(self, script, variables):
        own = {name: value for name, value in os.environ.items() if _MACHINE.fullmatch(name)}
        own["PATH"] = os.pathsep.join([str(self.python.parent), os.defpath])
        own["PYTHONPATH"] = os.pathsep.join([str(ROOT), *filter(None, sys.path)])
        run = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=self.workspace,
            env=own | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += run.stdout
        return run.returncode


class Pipeline:
    """One run of a file's jobs. A system gives `order`, `is_due` and `run`."""

    def __init__(self, project):
        self.project, self.jobs, self.artifacts = project, {}, {}

    def play(self, until=None):
        """Run the jobs that are due, in order, up to the job `until`. Returns those that ran."""
        for name in self.order():
            if name == until:
                break
            if name not in self.jobs and self.is_due(name):
                self.jobs[name] = self.run(name)
        return self.jobs


def evaluate(expression, look_up, functions=None):
    """An expression of either system. `look_up` gives the value of a name."""

    def to_python(match):
        word = match[0]
        if word[0] in "'\"" or word in ("!=", "==") or word in (functions or {}):
            return word
        return {"&&": " and ", "||": " or ", "!": " not "}.get(word) or repr(look_up(word))

    tokens = r"""'[^']*'|"[^"]*"|&&|\|\||[!=]=|!|[$\w][\w.-]*"""
    return eval(re.sub(tokens, to_python, expression).strip(), {"__builtins__": functions or {}})
