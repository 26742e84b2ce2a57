"""Sets up the search for a fix inside a check, whose models and sandboxes it shares."""

from collections.abc import Mapping

from evalbot.engine.evaluator import Evaluator
from evalbot.fixes.asking import Assistant
from evalbot.fixes.candidates import Workbench
from evalbot.fixes.memory import SearchCache
from evalbot.fixes.proof import FixProver
from evalbot.fixes.replays import Replays
from evalbot.fixes.search import Search
from evalbot.loading.loader import Loader
from evalbot.results import EvalResult, Report
from evalbot.spec.project import Project
from evalbot.spec.settings import Model


async def search_for_a_fix(
    evaluator: Evaluator,
    failing: Mapping[str, EvalResult],
    *,
    judges: Mapping[str, Model],
    loader: Loader,
    base: Project,
    is_asked_for: bool,
    may_revert: bool,
    report: Report,
) -> None:
    settings, options = evaluator.head.settings, evaluator.options
    has_a_model = bool(settings.models.keys() & {"assistant", "default"})

    def may_ask(workflow: str) -> bool:
        return options.trusted and has_a_model and (is_asked_for or settings.is_automatic(workflow))

    head = evaluator.head
    asked_about = filter(may_ask, {result.workflow for result in failing.values()})
    steps = (step for name in asked_about for step in head.workflows[name].steps.values())
    # The assistant may edit an artifact, and the workflows that the check left out may read it.
    if loader.leaves_some_out and any(step.reads().touches("artifacts") for step in steps):
        loader = Loader()
        base, head = loader.load(base.version), loader.load(head.version)

    bench = Workbench(loader, base, head, options.trusted)
    prover = FixProver(
        bench,
        Replays(evaluator.sampler, bench.head, judges),
        SearchCache(options.reply_cache(evaluator.root)),
        failing,
        base.settings.gate.max_samples,
        options.repeat,
    )
    assistant = Assistant(evaluator.assistant, is_asked_for)
    await Search(prover, assistant, may_ask, may_revert, report).run()
    report.shown_to_assistant = sorted(assistant.shown)

    mended = {key for found in report.fixes for key in found.fixes}
    if is_asked_for and failing.keys() - mended and not has_a_model:
        report.fix_notes.append("With `models.assistant` in evalbot.yaml, a model would try too.")
    if is_asked_for and not (report.fixes or report.doubted or report.fix_search_cut_short):
        report.fix_notes.insert(0, "No fix was found.")
