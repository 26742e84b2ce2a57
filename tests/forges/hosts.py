"""A repository on each forge, with a job in its folder `app`, and what people do there."""

from evalbot.bot.job import Job
from evalbot.cli.process import complete
from evalbot.forges.actions.main import forge_of
from evalbot.forges.actions.runner import ActionsRunner
from tests.support import gitea, github_events, runner
from tests.support.github_server import TOKEN
from tests.support.github_state import COMMITTER, MAINTAINER, Token
from tests.support.repos import Repo


def _first_commit(repo):
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": "true"}]}
    workflow = {"on": "workflow_dispatch", "jobs": {"any": job}}
    repo.write({"app/run.sh": "true\n", "app/old.txt": "old\n", "app/real.txt": "real\n"})
    (repo.root / "app/run.sh").chmod(0o755)
    (repo.root / "app/link.txt").symlink_to("real.txt")
    return repo.commit({".github/workflows/any.yml": workflow})


def _bot(started, token):
    actions = ActionsRunner(started.variables | {"GITHUB_TOKEN": token})
    return Job(started.checkout.root / "app", forge_of(actions), actions, complete)


class OnGitHub:
    writer, reader = MAINTAINER, "hubot"

    def __init__(self, github, folder):
        self._github, self.git = github, github.origin.git
        self.main = _first_commit(github.origin)
        github.tokens[TOKEN] = Token(permissions=COMMITTER)
        started = runner.Job(folder, github, github_events.sample("schedule", self.main))
        self.checkout, self.bot = started.checkout, _bot(started, TOKEN)
        self.open_pull = self.bot.forge.open_pull

    def fetch(self, branch):
        return self._github.tip(branch)

    def commit_on(self, branch, files):
        return github_events.commit_on(self._github.origin, branch, files)

    def comment(self, number, body):
        self._github.add_comment(number, self.writer, body)

    def merge(self, number):
        github_events.close_pull(self._github, number, merged=True)

    def statuses(self, sha):
        return [status for status in self._github.statuses if status["sha"] == sha]


class OnGitea:
    writer, reader = gitea.WRITER, gitea.READER

    def __init__(self, server, folder):
        self.main = _first_commit(Repo(folder / "clone"))
        project = self._project = gitea.Project(server, folder)
        project.api("POST", "actions/workflows/any.yml/dispatches", {"ref": "main"})
        started = project.job("workflow_dispatch")
        self.checkout, self.bot = started.checkout, _bot(started, started.token)
        # That takes an account's token.
        self.open_pull = _bot(started, server.tokens[self.writer]).forge.open_pull
        self.git, self.fetch, self.commit_on = project.clone.git, project.fetch, project.commit_on
        self.comment, self.merge = project.comment, project.merge

    def statuses(self, sha):
        listed = self._project.api("GET", f"commits/{sha}/statuses")
        return [status | {"state": status["status"]} for status in listed]
