"""The fake GitHub's issues, and the comments and reactions on issues and pull requests."""

from tests.support.github_state import REPOSITORY, Refusal, at_most, body_of, user


class Issues:
    def add_issue(self, login, body, title="An issue"):
        number = self.next_number()
        issue = {"number": number, "login": login, "title": title, "body": body, "state": "open"}
        self.issues[number] = issue
        return issue

    def add_comment(self, number, login, body):
        comment = {"id": next(self._ids), "number": number, "login": login, "body": body}
        self.comments.append(comment)
        return comment

    def issues_list_for_repo(self, request):
        """Pull requests are among them, as on GitHub."""
        request.require("issues", "read")
        state, creator = request.query.get("state", "open"), request.query.get("creator")
        return 200, [
            self.shown_issue(thread)
            for _, thread in sorted((self.issues | self.pulls).items(), reverse=True)
            if state in ("all", thread["state"]) and creator in (None, thread["login"])
        ]

    def issues_get(self, request, issue_number):
        return 200, self.shown_issue(self._open_to(request, issue_number, "read"))

    def issues_create(self, request):
        request.require("issues", "write")
        title = at_most(256, request.body["title"], "Title")
        return 201, self.shown_issue(self.add_issue(request.token.login, body_of(request), title))

    def issues_update(self, request, issue_number):
        thread = self._open_to(request, issue_number, "write")
        body_of(request)
        thread |= request.body
        return 200, self.shown_issue(thread)

    def issues_list_comments(self, request, issue_number):
        number = self._open_to(request, issue_number, "read")["number"]
        return 200, [self._shown_comment(c) for c in self.comments if c["number"] == number]

    def issues_create_comment(self, request, issue_number):
        number = self._open_to(request, issue_number, "write")["number"]
        comment = self.add_comment(number, request.token.login, body_of(request))
        return 201, self._shown_comment(comment)

    def issues_update_comment(self, request, comment_id):
        comment = self._writable_comment(request, comment_id)
        comment["body"] = body_of(request)
        return 200, self._shown_comment(comment)

    def issues_delete_comment(self, request, comment_id):
        self.comments.remove(self._writable_comment(request, comment_id))
        return 204, None

    def reactions_create_for_issue_comment(self, request, comment_id):
        comment, login = self._writable_comment(request, comment_id), request.token.login
        reaction = request.body | {"comment": comment["id"], "login": login}
        is_new = reaction not in self.reactions
        self.reactions += [reaction] * is_new
        return 201 if is_new else 200, request.body | {"user": user(login)}

    def _open_to(self, request, number, level):
        thread = self.thread(number)
        request.require("issues" if thread["number"] in self.issues else "pull-requests", level)
        return thread

    def _writable_comment(self, request, text):
        for comment in self.comments:
            if comment["id"] == int(text):
                self._open_to(request, comment["number"], "write")
                return comment
        raise Refusal(404, "Not Found")

    def shown_issue(self, thread):
        number = thread["number"]
        facts = {key: thread[key] for key in ("number", "title", "body", "state")} | {
            "url": f"{self.api_url}/repos/{REPOSITORY}/issues/{number}",
            "html_url": f"{self.url}/{REPOSITORY}/issues/{number}",
            "user": user(thread["login"]),
        }
        return facts | ({"pull_request": {}} if number in self.pulls else {})

    def _shown_comment(self, comment):
        return {
            "id": comment["id"],
            "url": f"{self.api_url}/repos/{REPOSITORY}/issues/comments/{comment['id']}",
            "body": comment["body"],
            "user": user(comment["login"]),
        }
