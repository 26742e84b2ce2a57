"""`doctor`: what would keep a check from working, before a pull request shows it."""

from evalbot import loading
from evalbot.commands.doctor.docker import examine_docker
from evalbot.commands.doctor.models import examine_keys, examine_models
from evalbot.commands.doctor.workflows import examine_workflows
from evalbot.commands.keys import keys_of
from evalbot.engine.evaluator import Evaluator
from evalbot.engine.options import Options
from evalbot.repo.repository import Repository
from evalbot.results.diagnosis import Diagnosis
from evalbot.wording import plural


async def diagnose(repository: Repository, options: Options) -> Diagnosis:
    found, root = Diagnosis(), repository.root
    project = loading.load_with_problems(repository.working_tree())
    if problems := project.problems:
        # Settings that could not be read would have the wrong keys and servers tried.
        found.problem("files", str(min(problems)), "mend it; `evalbot lint` lists every problem")
        return found
    if project.evals:
        found.ok("files", f"{plural(len(project.eval_sources), 'eval')}, all valid")
    else:
        found.note("files", "there is no eval", "`evalbot init` writes the first")
    keys = keys_of(project, options.environ)
    examine_keys(found, keys, options.environ)
    async with Evaluator(root, project, options) as evaluator:
        await examine_models(found, evaluator)
    await examine_docker(found, project, options.environ)
    examine_workflows(found, repository, keys)
    return found
