"""Executes the steps of action.yml as the runner would.

`run` steps really run. The actions that they use are stood in for, and anything that is not
known here, be it a key, an expression or an action, is an error.
"""

import importlib.util
import itertools
import os
import re
import subprocess
import sys
import sysconfig
import time
from functools import partial
from pathlib import Path

import yaml

from tests.support.github_server import TOKEN
from tests.support.needs import PROJECT
from tests.support.runner import Finished

# A virtual environment that uv made has no pip.
_PYTHON = sys.executable if importlib.util.find_spec("pip") else sys._base_executable
_STEP_KEYS = {"name", "id", "if", "uses", "with", "shell", "env", "run", "continue-on-error"}


class Action:
    def __init__(self, folder):
        self.definition = yaml.safe_load((PROJECT / "action.yml").read_text())
        # The Actions cache: a folder for each key, oldest first.
        self.caches = {}
        # The wall and CPU seconds of each step that the latest job ran, by name.
        self.seconds = {}
        self._folder = folder
        self._run_ids = itertools.count(1)

    def run(self, job, inputs=None, env=None):
        """`inputs` and `env` are the `with` and `env` of the workflow's step."""
        variables = job.variables | (env or {}) | {"GITHUB_ACTION_PATH": str(PROJECT)}
        variables["GITHUB_RUN_ID"] = str(next(self._run_ids))
        context = {
            "github.token": TOKEN,
            "github.run_id": variables["GITHUB_RUN_ID"],
            "github.run_attempt": variables["GITHUB_RUN_ATTEMPT"],
            "runner.temp": variables["RUNNER_TEMP"],
        }
        declared = self.definition["inputs"]
        assert set(inputs or ()) <= set(declared)
        values = {name: _filled(spec["default"], context) for name, spec in declared.items()}
        context |= {f"inputs.{name}": value for name, value in (values | (inputs or {})).items()}

        whole, self.seconds = Finished(0, "", "", {}), {}
        for step in self.definition["runs"]["steps"]:
            assert set(step) <= _STEP_KEYS
            condition = step.get("if", "always()" if not whole.code else "''")
            if (whole.code and "always()" not in condition) or not _value(condition, context):
                continue
            wall, cpu = _clocks()
            done = self._step(step, job, variables, context)
            self.seconds[step["name"]] = _clocks()[0] - wall, _clocks()[1] - cpu
            context |= {f"steps.{step.get('id')}.outputs.{k}": v for k, v in done.outputs.items()}
            whole.code = whole.code or done.code
            whole.log += done.log
            whole.summary += done.summary
        outputs = self.definition["outputs"].items()
        whole.outputs = {name: _filled(spec["value"], context) for name, spec in outputs}
        return whole

    def _step(self, step, job, variables, context):
        if "uses" in step:
            stand_in = {
                "actions/upload-artifact": partial(self._upload, job),
                "actions/download-artifact": partial(self._download, job),
                "actions/setup-python": self._setup_python,
                "actions/cache/restore": self._restore,
                "actions/cache/save": self._save,
            }[step["uses"].partition("@")[0]]
            inputs = {name: _filled(value, context) for name, value in step["with"].items()}
            return Finished(0, "", "", stand_in(inputs))
        assert step["shell"] == "bash"
        script = self._folder / "step.sh"
        script.write_text(_filled(step["run"], context))
        own = {name: _filled(value, context) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-e", "-o", "pipefail", script],
            cwd=job.checkout.root,
            env=os.environ | variables | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return job.finish_step(done.returncode, done.stdout)

    def _setup_python(self, inputs):
        assert inputs["update-environment"] == "false"
        return {"python-path": _moved_python(self._folder / "tool cache")}

    def _upload(self, job, inputs):
        assert inputs["overwrite"] == "true", "a re-run would find the name taken"
        if inputs.get("archive") == "false":
            assert inputs["name"] == Path(inputs["path"]).name, "`overwrite` would miss it"
        job.upload(inputs["name"], inputs["path"])
        return {"artifact-url": f"https://github.example/artifacts/{inputs['name']}"}

    def _download(self, job, inputs):
        assert inputs["merge-multiple"] == "true"
        job.download(inputs["pattern"], inputs["path"])
        return {}

    def _restore(self, inputs):
        prefixes = inputs["key"], *inputs.get("restore-keys", "").splitlines()
        matches = [key for p in prefixes for key in reversed(self.caches) if key.startswith(p)]
        if matches and inputs.get("lookup-only") != "true":
            _copy(self.caches[matches[0]], inputs["path"])
        is_hit = str(matches[0] == inputs["key"]).lower() if matches else ""
        return {"cache-primary-key": inputs["key"], "cache-hit": is_hit}

    def _save(self, inputs):
        assert inputs["key"] not in ("", *self.caches), "a key is written once"
        copy = self._folder / f"cache-{len(self.caches)}"
        self.caches[inputs["key"]] = _copy(inputs["path"], copy)
        return {}


def _moved_python(folder):
    """As on a self-hosted runner: it starts only if LD_LIBRARY_PATH names its `lib`.

    A Python that has no shared library, or no pip outside this environment, stays as it is.
    """
    python, real = folder / "bin/python", Path(sys._base_executable).resolve().read_bytes()
    library, standard = sysconfig.get_config_var("INSTSONAME"), Path(os.__file__).parent
    if not (f"{library}\0".encode() in real and (standard / "site-packages/pip").exists()):
        return _PYTHON
    if not python.exists():
        unknown = library[:-1] + "X"
        python.parent.mkdir(parents=True)
        python.write_bytes(real.replace(library.encode(), unknown.encode()))
        python.chmod(0o755)
        (folder / "lib").mkdir()
        (folder / "lib" / unknown).symlink_to(Path(sysconfig.get_config_var("LIBDIR"), library))
        (folder / "lib" / standard.name).symlink_to(standard)
        assert subprocess.run([python, "-V"], capture_output=True).returncode == 127
    return str(python)


def _copy(source, target):
    """With links and times, as the cache's archive keeps them."""
    Path(target).mkdir(exist_ok=True)
    subprocess.run(["cp", "-a", f"{source}/.", target], check=True)
    return Path(target)


def _clocks():
    times = os.times()
    return time.monotonic(), times.children_user + times.children_system


def _filled(template, context):
    return re.sub(
        r"\$\{\{(.*?)\}\}", lambda found: _text(_value(found[1], context)), _text(template)
    )


def _text(value):
    return str(value).lower() if isinstance(value, int) else value


def _value(expression, context):
    expression = expression.strip()
    for symbol, operator in (
        ("||", lambda left, right: left or right),
        ("&&", lambda left, right: left and right),
        ("==", lambda left, right: left.lower() == right.lower()),
        ("!=", lambda left, right: left.lower() != right.lower()),
    ):
        if symbol in expression:
            return operator(*(_value(side, context) for side in expression.split(symbol, 1)))
    if expression == "always()":
        return True
    if call := re.fullmatch(r"format\((.*)\)", expression):
        template, *values = (_value(part, context) for part in call[1].split(","))
        return template.format(*values)
    if literal := re.fullmatch("'([^']*)'", expression):
        return literal[1]
    # A step that was skipped has empty outputs.
    return context.get(expression, "") if expression.startswith("steps.") else context[expression]
