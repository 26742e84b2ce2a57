"""What is installed from the checkout is imported from each side's own copy."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.containers import docker

# Stands in for the finder that an editable install of a package without `src` leaves.
FINDER = """
import importlib.machinery, importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "core":
            return importlib.util.spec_from_file_location(name, {0!r} + "/__init__.py")
        if name.startswith("core."):
            return importlib.machinery.PathFinder.find_spec(name, [{0!r}])
sys.meta_path.append(Finder)
"""


def with_library(app, how):
    files = {"libs/core/core/__init__.py": "", "libs/core/core/limits.py": "MOST = 10"}
    root = app.repo.write(files | {".gitignore": ".venv"}).root
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    app.env["PATH"] = f"{root}/.venv/bin:{os.environ['PATH']}"
    (packages / "library.py").write_text("ONE = 1")
    if how == "pth":
        (packages / "core.pth").write_text(f"{root}/libs/core\n")
    elif how == "finder":
        (packages / "core_finder.py").write_text(FINDER.format(f"{root}/libs/core/core"))
        (packages / "core.pth").write_text("import core_finder\n")
    elif how == "copied":
        shutil.copytree(root / "libs/core/core", packages / "core")
        (packages / "core-1.dist-info").mkdir()
        origin = {"url": (root / "libs/core").as_uri(), "dir_info": {}}
        (packages / "core-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    else:
        app.env["PYTHONPATH"] = f"{root}/libs/core"


@pytest.mark.parametrize("how", ["pth", "finder", "copied", "PYTHONPATH"])
def test_a_change_to_an_installed_library_is_a_regression(local, how):
    with_library(local, how)
    source = "import library\nfrom core.limits import MOST\nrun = lambda: MOST * library.ONE"
    local.python(source, watch=[]).write({"expect": [{"equals": 10}]})
    local.repo.commit()
    result = local.repo.write({"libs/core/core/limits.py": "MOST = 20"}).check(env=local.env).only
    assert (result["verdict"], result["output"]) == ("regression", 20)


def test_a_commands_python_finds_no_module_that_only_the_checkout_has(local):
    with_library(local, "finder")
    local.command("python3 -c 'import core.limits; print(core.limits.MOST); import core.added'")
    local.write()
    local.repo.commit()
    local.repo.write({"libs/core/core/added.py": ""})
    assert "No module named 'core.added'" in local.results({}, flags=["--ref", "HEAD"])[0]["reason"]
    assert local.output()["text"] == "10"


WORKSPACE = {
    ".gitignore": "node_modules",
    "packages/core/index.js": "module.exports = 10 * require('library')",
}
LINK = """
    mkdir -p node_modules/@shop node_modules/library
    echo "module.exports = 1" > node_modules/library/index.js
    ln -s ../../packages/core node_modules/@shop/core
"""


def breaks_the_package(app):
    app.javascript("import most from '@shop/core'; export const run = () => most")
    app.write({"expect": [{"equals": 10}]})
    app.repo.commit()
    result = app.repo.write({"packages/core/index.js": "module.exports = 20"}).check(env=app.env)
    assert (result.only["verdict"], result.only["output"]) == ("regression", 20)


def test_a_change_to_a_package_of_a_node_workspace_is_a_regression(local):
    local.repo.write(WORKSPACE)
    subprocess.run(["sh", "-ec", LINK], cwd=local.repo.root, check=True)
    breaks_the_package(local)


def test_so_it_is_where_the_image_holds_an_older_copy(contained):
    contained.repo.write(WORKSPACE)
    older = "mkdir -p packages/core; echo 'module.exports = 10' > packages/core/index.js"
    base, name = contained.settings["sandbox"]["image"], f"evalbot-test-older-{os.getpid()}"
    docker("run", "--name", name, "-u0", "-w/srv/app", base, "sh", "-ec", older + LINK)
    try:
        docker("commit", name, name)
        contained.settings["sandbox"]["image"] = name
        breaks_the_package(contained)
    finally:
        docker("rm", name)
        docker("rmi", name)
