"""The fake GitHub's git data API, which reads and writes the real remote."""

import base64
import os
import subprocess
import tempfile

from tests.support.github_state import REPOSITORY, Refusal
from tests.support.repos import GIT_ENVIRON


class GitData:
    def tip(self, branch):
        """None if there is no such branch."""
        return self._plumb("rev-parse", "--verify", f"refs/heads/{branch}")

    def git_create_blob(self, request):
        request.require("contents", "write")
        data = request.body["content"].encode()
        is_encoded = request.body.get("encoding") == "base64"
        return 201, {"sha": self._blob(base64.b64decode(data) if is_encoded else data)}

    def git_create_tree(self, request):
        request.require("contents", "write")
        base, entries = request.body.get("base_tree"), request.body["tree"]
        if not entries or (base and self._plumb("cat-file", "-t", base) != "tree"):
            raise Refusal(422, "Invalid tree info")
        lines = []
        for entry in entries:
            assert ("sha" in entry) != ("content" in entry), "an entry takes one of the two"
            path, mode = entry["path"], entry["mode"]
            if path.startswith(".github/workflows/"):
                request.require("workflows", "write")
            sha = self._blob(entry["content"].encode()) if "content" in entry else entry["sha"]
            if sha is None and not self._plumb("rev-parse", "--verify", f"{base}:{path}"):
                raise Refusal(422, "GitRPC::BadObjectState")
            lines.append(f"{mode if sha else 0} {sha or '0' * 40}\t{path}\0")
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self._plumb("read-tree", base or "--empty", **index)
            self._plumb("update-index", "-z", "--index-info", data="".join(lines).encode(), **index)
            return 201, {"sha": self._plumb("write-tree", **index)}

    def git_create_commit(self, request):
        request.require("contents", "write")
        parents = [word for sha in request.body.get("parents", ()) for word in ("-p", sha)]
        who = dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), request.token.login)
        message = request.body["message"].encode()
        if sha := self._plumb("commit-tree", request.body["tree"], *parents, data=message, **who):
            return 201, self._shown_commit(sha)
        raise Refusal(422, "Tree or parent SHA does not exist")

    def git_get_commit(self, request, commit_sha):
        request.require("contents", "read")
        if self._plumb("cat-file", "-t", commit_sha) != "commit":
            raise Refusal(404, "Not Found")
        return 200, self._shown_commit(commit_sha)

    def git_get_ref(self, request, ref):
        request.require("contents", "read")
        if not self._plumb("rev-parse", "--verify", f"refs/{ref}"):
            raise Refusal(404, "Not Found")
        return 200, self._shown_ref(f"refs/{ref}")

    def git_list_matching_refs(self, request, ref):
        request.require("contents", "read")
        names = self._plumb("for-each-ref", "--format=%(refname)").split()
        return 200, [self._shown_ref(name) for name in names if name.startswith(f"refs/{ref}")]

    def git_create_ref(self, request):
        request.require("contents", "write")
        if self._plumb("update-ref", request.body["ref"], request.body["sha"], "") is None:
            raise Refusal(422, "Reference already exists")
        return 201, self._shown_ref(request.body["ref"])

    def git_update_ref(self, request, ref):
        request.require("contents", "write")
        old, new = self._existing(ref), request.body["sha"]
        if not request.body.get("force") and self._plumb("merge-base", old, new) != old:
            raise Refusal(422, "Update is not a fast forward")
        self._plumb("update-ref", f"refs/{ref}", new, old)
        return 200, self._shown_ref(f"refs/{ref}")

    def git_delete_ref(self, request, ref):
        request.require("contents", "write")
        self._plumb("update-ref", "-d", f"refs/{ref}", self._existing(ref))
        return 204, None

    def _existing(self, ref):
        if sha := self._plumb("rev-parse", "--verify", f"refs/{ref}"):
            return sha
        raise Refusal(422, "Reference does not exist")

    def _blob(self, data):
        return self._plumb("hash-object", "-w", "--stdin", data=data)

    def _shown_commit(self, sha):
        shown = self._plumb("show", "--no-patch", "--format=%T%x00%P%x00%an%x00%B", sha)
        tree, parents, author, message = shown.split("\0")
        facts = {"sha": sha, "tree": {"sha": tree}, "author": {"name": author}, "message": message}
        return facts | {"parents": [{"sha": parent} for parent in parents.split()]}

    def _shown_ref(self, name):
        target = {"type": "commit", "sha": self._plumb("rev-parse", name)}
        return {
            "ref": name,
            "url": f"{self.api_url}/repos/{REPOSITORY}/git/{name}",
            "object": target,
        }

    def _plumb(self, *arguments, data=b"", **variables):
        """None if git refuses."""
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.origin.root,
            input=data,
            env={"PATH": os.environ["PATH"]} | GIT_ENVIRON | variables,
            capture_output=True,
        )
        return None if done.returncode else done.stdout.decode().strip()
