import re
import shutil
from subprocess import PIPE

import yaml

from tests.support.needs import PROJECT


def test_the_demo_catches_its_breaking_change(repo):
    ran = repo.evalbot("demo", "--keep", "shop")
    assert ran.code == 0
    assert "Do not merge: 1 regression, 1 stale eval, 1 orphaned eval" in ran.out
    assert repo.evalbot("-C", repo.root / "shop", "check", "--base", "main").code == 1
    assert repo.evalbot("demo", "--keep", "shop").code == 2


def test_the_demo_needs_nothing_but_git(repo, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    assert repo.spawn("demo", env={"PATH": str(tmp_path / "bin")}).wait() == 0


def test_the_readme_shows_the_demos_comment(repo):
    repo.evalbot("demo", "--markdown", "comment.md")
    readme = (PROJECT / "README.md").read_text().splitlines()
    quoted = "\n".join(line[2:] for line in readme if line.startswith(">"))
    assert quoted.startswith("### ❌ Do not merge")
    comment = iter(repo.read("comment.md").split("\n", 1)[1].split("\n\n"))
    # The README leaves paragraphs out, and keeps the order of the rest.
    assert [paragraph for paragraph in quoted.split("\n\n") if paragraph not in comment] == []


def test_what_init_writes_passes_without_a_key(repo):
    repo.commit()
    assert repo.evalbot("init", "--action", "my-org/evalbot@v1").code == 0
    assert repo.evalbot("lint", "--json").json["warnings"] == []
    assert repo.run("--sandbox", "local").json["totals"]["passed"] == 1
    assert repo.check("--sandbox", "local").code == 0
    assert "uses: my-org/evalbot@v1" in repo.read(".github/workflows/evalbot.yml")
    assert "OPENAI_API_KEY" in repo.run("support/double-charge").only["reason"]


def test_the_help_groups_every_command_and_cuts_off_none(repo):
    listed = repo.evalbot("--help").out.partition("Getting started:")[2]
    assert "..." not in listed
    names = re.findall(r"^  (\w+)  ", listed, re.M)
    manual = (PROJECT / "docs/reference/commands.md").read_text()
    assert names[:2] == ["demo", "init"]
    for name in names:
        assert re.search(rf"`(evalbot )?{name}\b", manual), name
        assert repo.evalbot(name, "--help").code == 0
    assert set(re.findall(r"`evalbot ([a-z]+)", manual)) <= set(names)


def test_the_help_and_init_name_n8n_and_the_key(repo):
    assert "n8n" in repo.evalbot("init", "--help").out
    assert "n8n" in repo.evalbot("import", "--help").out
    repo.write({"app.py": "def answer(): ..."})
    assert "OPENAI_API_KEY" in repo.evalbot("init", "--call", "app:answer").out


def test_a_run_before_init_points_to_it(repo):
    ran = repo.evalbot("run")
    assert (ran.code, "`evalbot init`" in ran.out) == (3, True)
    repo.evalbot("init")
    assert "`evalbot init`" not in repo.evalbot("run", "--dry-run").out


def test_init_overwrites_nothing(repo):
    own = {
        "evalbot.yml": "concurrency: 2\n",
        "workflows/w.yaml": "x",
        ".github/workflows/evalbot.yml": "y",
    }
    assert repo.write(own).evalbot("init").code == 0
    assert {name: repo.read(name) for name in own} == own
    assert not (repo.root / "evalbot.yaml").exists()
    assert not (repo.root / "evals").exists()


def test_init_in_a_subfolder_tells_the_action_where(repo):
    repo.write({"my bot/README.md": ""}).evalbot("-C", repo.root / "my bot", "init")
    [job] = yaml.safe_load(repo.read(".github/workflows/evalbot.yml"))["jobs"].values()
    assert job["steps"][-1]["with"]["working-directory"] == "my bot"


def test_the_shell_completes_commands_and_flags(repo):
    def completions(*words):
        typed = {"COMP_WORDS": " ".join(["evalbot", *words]), "COMP_CWORD": str(len(words))}
        return repo.spawn(
            env=typed | {"_EVALBOT_COMPLETE": "bash_complete"}, stdout=PIPE
        ).communicate()[0]

    assert completions("ch") == b"plain,check\n"
    assert completions("run", "--dry") == b"plain,--dry-run\n"
