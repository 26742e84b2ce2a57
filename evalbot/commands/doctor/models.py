"""Whether the keys are set, and the models answer."""

from collections.abc import Mapping

from evalbot.commands.keys import Key, named_models, variables_of
from evalbot.engine.evaluator import Evaluator
from evalbot.errors import EvalbotError, Unavailable
from evalbot.models.conversation import Request
from evalbot.models.embeddings import embedding_call
from evalbot.results.diagnosis import Diagnosis
from evalbot.spec.settings import Model

# OpenAI's Responses API takes no smaller cap.
_FEW_TOKENS = 16


def examine_keys(found: Diagnosis, keys: list[Key], environ: Mapping[str, str]) -> None:
    for key in keys:
        if environ.get(key.variable, "").strip():
            found.ok("keys", f"{key.variable} is set")
            continue
        missing = f"{key.variable} is not set; it is for {key.used_for}"
        remedy = "set it here, and add it to the repository's Actions secrets"
        if key.is_optional:
            found.note("keys", missing, f"if the app makes any, {remedy}")
        else:
            found.problem("keys", missing, remedy)


async def examine_models(found: Diagnosis, evaluator: Evaluator) -> None:
    """By a request, since a server's list of models leaves out aliases and deployments."""
    environ = evaluator.options.environ
    for model in named_models(evaluator.head):
        name = f"{model.provider}:{model.model}"
        if unset := [v for v in variables_of(model, environ) if not environ.get(v, "").strip()]:
            found.note("models", f"{name} was not tried", f"set {unset[0]}")
            continue
        try:
            await _try(model, evaluator)
        except Unavailable as error:
            found.problem("models", f"{name}: {error}", "check the key and the server's address")
        except EvalbotError as error:
            remedy = "name a model that the server has, in evalbot.yaml or the step"
            found.problem("models", f"{name}: {error}", remedy)
        else:
            found.ok("models", f"{name} answers")


async def _try(model: Model, evaluator: Evaluator) -> None:
    session = evaluator.models.session(evaluator.models.account(), cache="fresh")
    if model == evaluator.head.settings.models.get("embedding"):
        await session.exchange(embedding_call(model, "ok"))
        return
    # Its own `params` may ask for thinking, which needs a larger cap.
    plain = model.model_copy(update={"params": {}})
    await session.generate(Request(plain, ["Say ok."], params={"max_tokens": _FEW_TOKENS}))
