"""The fingerprints that stored answers are tied to."""

from evalbot.plan.fingerprint import eval_definition, judging_digest, step_fingerprint
from evalbot.spec.evals import Case
from evalbot.spec.project import Project, once_per_project
from evalbot.values import digest

# Long enough that nobody can craft a change to match an old answer.
_LENGTH = 20


def of_step(workflow: str, step: str, project: Project) -> str:
    known = _of_steps(project)
    if (workflow, step) not in known:
        holder = project.workflows[workflow]
        known[workflow, step] = step_fingerprint(holder.steps[step], holder, project).digest
    return known[workflow, step][:_LENGTH]


def of_eval(case: Case, project: Project) -> str:
    """The fingerprint of an eval and of what it replays, which the project has to hold."""
    spec = case.spec
    keys = [spec.step] if spec.step else project.workflows[case.workflow].steps
    steps = [of_step(case.workflow, key, project) for key in keys]
    # Without the defaults, so that a key which a later evalbot adds changes nothing.
    written = spec.written()
    asked = {key: value for key, value in eval_definition(case).items() if key in written}
    return digest([steps, sorted(asked.items()), judging_digest(case, project)])[:_LENGTH]


@once_per_project
def _of_steps(project: Project) -> dict[tuple[str, str], str]:
    return {}
