"""GitLab CI, as far as the example uses it. A manual job is started when its turn comes."""

import re
import shutil

import yaml

from tests.support.ci.runner import REPOSITORY, SERVER, Machine, Pipeline, evaluate


class GitLab(Pipeline):
    EXAMPLE, FILE = "gitlab-ci.yml", ".gitlab-ci.yml"

    def __init__(self, project, event, **inputs):
        super().__init__(project)
        header, self._file = yaml.safe_load_all((project.origin / self.FILE).read_text())
        defaults = {name: each["default"] for name, each in header["spec"]["inputs"].items()}
        assert inputs.keys() <= defaults.keys()
        self._inputs = defaults | inputs
        self._defined = {
            name: job
            for name, job in self._file.items()
            if isinstance(job, dict) and "script" in job
        }
        source = {"push": "push", "proposal": "merge_request_event", "by hand": "web"}[event]
        predefined = {
            "GITLAB_CI": "true",
            "CI_PIPELINE_SOURCE": source,
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_SHA": project.commit,
            "CI_PROJECT_URL": f"{SERVER}/{REPOSITORY}",
            "CI_JOB_ID": "17",
            "CI_JOB_URL": f"{SERVER}/{REPOSITORY}/-/jobs/17",
        } | ({} if event == "proposal" else {"CI_COMMIT_BRANCH": "main"})
        self._variables = self._with(predefined | project.variables, self._file)
        self._variables = self._with(self._variables, self._rule(self._file["workflow"]))

    def order(self):
        return sorted(self._defined, key=self._stage)

    def is_due(self, name):
        failed = (each for each, job in self.jobs.items() if job.code)
        blocked = any(self._stage(each) < self._stage(name) for each in failed)
        return not blocked and self._rule(self._defined[name]) is not None

    def run(self, name):
        job, machine = self._file["default"] | self._defined[name], Machine()
        secrets = self.project.secrets.get(job.get("environment", {}).get("name"), {})
        variables = self._with(self._variables | secrets, job)
        machine.clone(self.project, submodules="GIT_SUBMODULE_STRATEGY" in variables)
        for each, earlier in self.jobs.items():
            for path in self._defined[each].get("artifacts", {}).get("paths", ()):
                if self._stage(each) < self._stage(name):
                    shutil.copytree(earlier.workspace / path, machine.workspace / path)
        machine.code = machine.bash("\n".join(job["before_script"] + job["script"]), variables)
        artifacts = job.get("artifacts", {})
        if not machine.code or artifacts.get("when") == "always":
            self.artifacts |= {
                path: machine.workspace / path for path in artifacts.get("paths", ())
            }
            if report := artifacts.get("reports", {}).get("junit"):
                self.artifacts["report"] = machine.workspace / report
        return machine

    def _stage(self, name):
        return self._file["stages"].index(self._defined[name]["stage"])

    def _rule(self, section):
        """The first rule that holds, if any."""

        def look_up(name):
            return self._variables.get(name.removeprefix("$"))

        return next((rule for rule in section["rules"] if evaluate(rule["if"], look_up)), None)

    def _with(self, variables, section):
        """The variables, with those of a section of the file laid over them."""
        added = {}
        for name, given in section.get("variables", {}).items():
            given = given if isinstance(given, dict) else {"value": given}
            value = re.sub(
                r"\$\[\[ inputs\.(\w+) \]\]", lambda m: self._inputs[m[1]], given["value"]
            )
            if given.get("expand", True):
                value = re.sub(r"\$(\w+)", lambda m: variables.get(m[1], ""), value)
            added[name] = value
        return variables | added
