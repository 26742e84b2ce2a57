"""`/eval update`, typed as the comment offers it."""

from tests.github.files import BROKEN, report_on, state_of
from tests.support.github_events import pull_request


def test_an_intended_change_is_accepted_in_one_commit(github, origin, job, command):
    job(event := pull_request(github, BROKEN)).evalbot()
    assert "If you meant it, `/eval update`" in report_on(github)
    done = command("/eval update")
    assert (done.code, state_of(github)) == (0, "success"), done.answer
    assert "```diff" in done.answer
    assert origin.git("diff", "--name-only", event.head, "pull-7") == "evals/shop/three.yaml"
    assert "There is nothing to update." in command("/eval update").answer
