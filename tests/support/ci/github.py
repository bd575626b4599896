"""GitHub Actions, as far as the example uses it. The repository's own action really runs."""

import json
import re
import shutil
from functools import reduce
from graphlib import TopologicalSorter

import yaml

from tests.support.ci.runner import REPOSITORY, SERVER, Machine, Pipeline, evaluate

_STATUS_CHECK = re.compile(r"\b(success|failure|cancelled|always)\(")


def run_action(machine, folder, inputs, variables):
    """Run the composite action in a folder, and return its exit code."""
    action = yaml.safe_load((folder / "action.yml").read_text())
    assert inputs.keys() <= action["inputs"].keys()
    setup, step = action["runs"]["steps"]
    assert setup["uses"].startswith("actions/setup-python@") and step["shell"] == "bash"
    contexts = {
        "inputs": {name: each.get("default", "") for name, each in action["inputs"].items()}
        | inputs,
        "steps": {setup["id"]: {"outputs": {"python-path": str(machine.python)}}},
    }
    own = {
        "GITHUB_ACTION_PATH": str(folder),
        "GITHUB_STEP_SUMMARY": str(machine.folder / "summary.md"),
        "RUNNER_TEMP": str(machine.folder / "temp"),
    }
    return machine.bash(step["run"], variables | own | _filled(step["env"], contexts))


class GitHub(Pipeline):
    EXAMPLE, FILE = "github.yml", ".github/workflows/engines.yml"

    def __init__(self, project, event, **inputs):
        super().__init__(project)
        self._workflow = yaml.safe_load((project.origin / self.FILE).read_text())
        event = {"push": "push", "proposal": "pull_request", "by hand": "workflow_dispatch"}[event]
        trigger = self._workflow[True][event] or {}  # YAML reads `on` as true.
        assert inputs.keys() <= trigger.get("inputs", {}).keys()
        github = {
            "event_name": event,
            "ref": "refs/pull/1/merge" if event == "pull_request" else "refs/heads/main",
            "repository": REPOSITORY,
            "run_id": "17",
            "server_url": SERVER,
            "sha": project.commit,
        }
        self._contexts = {"github": github, "inputs": inputs, "vars": project.variables}
        self._variables = {f"GITHUB_{name.upper()}": value for name, value in github.items()}

    def order(self):
        needs = {name: self._needs(name) for name in self._workflow["jobs"]}
        return TopologicalSorter(needs).static_order()

    def is_due(self, name):
        """As on GitHub, success() and failure() look at every job that this one waits for."""
        results = {self._result(each) for each in self._ancestors(name)}
        needs = {each: {"result": self._result(each)} for each in self._needs(name)}
        contexts = self._contexts | {"needs": needs}
        return _holds(self._workflow["jobs"][name], contexts, results)

    def run(self, name):
        job, machine = self._workflow["jobs"][name], Machine()
        contexts = self._contexts | {
            "secrets": self.project.secrets.get(job.get("environment"), {})
        }
        contexts["env"] = _filled(self._workflow.get("env", {}) | job.get("env", {}), contexts)

        def hash_files(file):
            return "found" if (machine.workspace / file).exists() else ""

        for step in job["steps"]:
            results = {"failure"} if machine.code else set()
            if _holds(step, contexts, results, hashFiles=hash_files):
                code = self._step(machine, step, contexts)
                machine.code = machine.code or (0 if step.get("continue-on-error") else code)
        return machine

    def _step(self, machine, step, contexts):
        action, inputs = step["uses"].partition("@")[0], _filled(step.get("with", {}), contexts)
        if action.startswith("./"):
            variables = self._variables | contexts["env"] | _filled(step.get("env", {}), contexts)
            return run_action(machine, machine.workspace / action, inputs, variables)
        if action == "actions/checkout":
            only = inputs.get("sparse-checkout", "").split()
            machine.clone(self.project, submodules=inputs.get("submodules") == "True", only=only)
        elif action == "actions/upload-artifact":
            kept = shutil.copytree(machine.workspace / inputs["path"], machine.folder / "artifact")
            self.artifacts[inputs["name"]] = kept
        elif action == "actions/download-artifact":
            shutil.copytree(self.artifacts[inputs["name"]], machine.workspace / inputs["path"])
        else:
            assert action == "github/codeql-action/upload-sarif"
            self.artifacts["report"] = machine.workspace / inputs["sarif_file"]
        return 0

    def _needs(self, name):
        needs = self._workflow["jobs"][name].get("needs", [])
        return [needs] if isinstance(needs, str) else needs

    def _ancestors(self, name):
        return {each for need in self._needs(name) for each in (need, *self._ancestors(need))}

    def _result(self, name):
        if name not in self.jobs:
            return "skipped"
        return "failure" if self.jobs[name].code else "success"


def _holds(job_or_step, contexts, results, **functions):
    condition = job_or_step.get("if", "success()").removeprefix("${{").removesuffix("}}")
    if not _STATUS_CHECK.search(condition):
        condition = f"success() && ({condition})"
    functions |= {
        "success": lambda: results <= {"success"},
        "failure": lambda: "failure" in results,
        "cancelled": lambda: False,
    }
    return _value(condition, contexts, **functions)


def _filled(fields, contexts):
    def fill(text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda match: _value(match[1], contexts), text)

    return {name: fill(str(value)) for name, value in fields.items()}


def _value(expression, contexts, **functions):
    def look_up(path):
        context, *names = path.split(".")
        return reduce(lambda found, name: found.get(name, {}), names, contexts[context]) or ""

    functions["toJSON"] = lambda value: json.dumps(value, ensure_ascii=False)
    return evaluate(expression, look_up, functions)
