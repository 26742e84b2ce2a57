import pytest

from tests.support.repos import settings

WORKFLOW = """
steps:
  fetch:
    kind: tool
    tool: shop.get_order
    with: {id: "{{ trigger.id }}"}
  price:
    kind: python
    code: |
      return {"large": steps["fetch"]["output"]["total"] > 100}
  write:
    kind: llm
    if: steps.price.output.large
    prompt: "Large: {{ steps.price.output.large }}"
"""

LARGE = """
# Orders over the limit.
step: price  # the rule
steps:
  fetch: {output: {total: 150}}
expect:
  - {path: large, equals: true}
"""


@pytest.fixture
def shop(repo):
    config = settings(tools={"shop.get_order": {"mutating": False}})
    repo.commit({"evalbot.yaml": config, "workflows/w.yaml": WORKFLOW, "evals/w/large.yaml": LARGE})
    return repo
