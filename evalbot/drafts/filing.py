"""A draft as a new file under evals/."""

import itertools
import re
from collections.abc import Collection

from evalbot.documents.writing import comment, to_yaml
from evalbot.drafts.draft import Draft


def free_id(draft: Draft, files: Collection[str]) -> str:
    """An id that none of `files` has, even where names ignore case."""
    taken = {path.lower().rpartition(".")[0] for path in files}
    name = re.sub(r"[\W_]+", "-", draft.name.lower()).strip("-")[:60] or "draft"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    ids = (f"{draft.workflow}/{name}" for name in names)
    return next(eval_id for eval_id in ids if f"evals/{eval_id}".lower() not in taken)


def content_of(draft: Draft, *, flagged: bool = True) -> bytes:
    """A draft's file. For a review PR it has no `draft` flag, since merging accepts it."""
    lines = [f"Drafted from {draft.run_id}." if draft.run_id else "Fill in each TODO."]
    if draft.mutants:
        lines.append(f"It kills {draft.killed} of the step's {draft.mutants} mutants.")
    if draft.catches:
        lines += ["Shown to catch:", *(f"  {caught}" for caught in draft.catches)]
    spec = ({"draft": True} if flagged else {}) | draft.spec
    return ("".join(map(comment, lines)) + to_yaml(spec)).encode()
