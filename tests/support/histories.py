"""Histories that mislead a shallow clone."""

import os
import subprocess

from tests.support.repos import GIT_ENVIRON


def behind_a_merge(repo, broken, mended, undone, branch="topic"):
    """main mends a step, `branch` undoes that, and main goes on and merges an older branch.

    Through that merge, the commit before the mend is close to main's tip. Returns the mend.
    """
    repo.git("branch", "older", repo.commit(broken))
    fork_point = repo.commit(mended)
    repo.git("switch", "--create", branch)
    repo.commit(undone)
    repo.git("switch", "older")
    repo.commit({"older.txt": "From before the mend."})
    repo.git("switch", "main")
    empty = "commit refs/heads/main\ncommitter test <test@example.com> now\ndata 0\n"
    subprocess.run(
        ["git", "fast-import", "--quiet", "--date-format=now"],
        input=f"{empty}from {fork_point}\n{empty * 59}".encode(),
        cwd=repo.root,
        env=os.environ | GIT_ENVIRON,
        check=True,
    )
    repo.git("merge", "--no-edit", "older")
    return fork_point
