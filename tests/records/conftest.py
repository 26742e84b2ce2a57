import pytest

from tests.support.repos import settings

SUPPORT = """
inputs: {team: support, limit: 100}
examples:
  - trigger: {amount: 250, email: jo@acme.test, note: unread}
  - {trigger: {amount: 5, email: al@acme.test}, inputs: {team: sales}}
steps:
  ticket:
    kind: python
    code: |
      return {"amount": trigger["amount"], "email": trigger["email"], "seen": False}
  route:
    kind: python
    code: |
      ticket = steps["ticket"]["output"]
      return {"page": ticket["amount"] > inputs["limit"], "to": ticket["email"]}
  notify:
    kind: tool
    if: steps.route.output.page
    tool: slack.post
    with: {channel: "{{ inputs.team }}", text: "Write to {{ steps.route.output.to }}"}
"""


@pytest.fixture
def support(repo):
    """A workflow without a model, whose last step has a condition and a side effect."""
    config = settings(tools={"slack.post": {"description": "Posts"}})
    return repo.write({"evalbot.yaml": config, "workflows/support.yaml": SUPPORT})
