"""The fake GitHub's artifacts, which are fetched from a storage of their own."""

import io
import re
import zipfile

from tests.support.github_state import RUN_ID, Refusal

STORAGE = "/storage/"


class Artifacts:
    def add_artifact(self, name, files):
        assert not re.search(r'["*/:<>?\\|]', name), "GitHub refuses this name"
        with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as writing:
            for path, data in files.items():
                writing.writestr(path, data)
        self.artifacts[name] = archive.getvalue()

    def actions_list_workflow_run_artifacts(self, request, run_id):
        request.require("actions", "read")
        found = [
            {"id": index, "name": name, "size_in_bytes": len(archive), "expired": False}
            for index, (name, archive) in enumerate(self.artifacts.items())
            if int(run_id) == RUN_ID and request.query.get("name") in (None, name)
        ]
        return 200, {"total_count": len(found), "artifacts": found}

    def actions_download_artifact(self, request, artifact_id, archive_format):
        request.require("actions", "read")
        assert archive_format == "zip"
        raise Refusal(302, "Found", {"Location": f"{self.url}{STORAGE}{artifact_id}"})

    def stored_artifact(self, http, url):
        assert "Authorization" not in http.headers, "the storage must not get the token"
        return 200, {}, list(self.artifacts.values())[int(url.path.removeprefix(STORAGE))]
