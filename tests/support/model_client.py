"""Calling the model client from a test, without a repository around it."""

import asyncio
import json

from evalbot.errors import CannotEvaluate
from evalbot.models.client import Models
from evalbot.models.conversation import Request
from evalbot.models.forwarding import recognise
from evalbot.spec.settings import Budget, Model, Settings


def model_at(server, provider="openai", **settings):
    return Model.model_validate(
        {"provider": provider, "model": "fake", "base_url": server.url} | settings
    )


def new_models(*, budget=None, concurrency=16, cache=None, environ=None, notify=print):
    return Models(
        budget=Budget(**(budget or {})),
        concurrency=concurrency,
        cache=cache,
        environ=environ or {},
        notify=notify,
    )


def with_models(use, **settings):
    """Runs `use(models)`, an async function, as one run."""

    async def run():
        async with new_models(**settings) as models:
            return await use(models)

    return asyncio.run(run())


def converse(request, *, sample=0, mode="use", keep=None, **settings):
    """One call in a run of its own: the reply, and its session."""

    async def use(models):
        session = models.session(models.account(), sample=sample, cache=mode)
        return await session.generate(request, keep=keep), session

    return with_models(use, **settings)


def ask(model, prompt="Hello", **settings):
    return converse(Request(model, [prompt]), **settings)[0]


async def outcome(models, model, prompt="Hello", account=None):
    """The reply, or the error."""
    try:
        return await models.session(account or models.account()).generate(Request(model, [prompt]))
    except CannotEvaluate as error:
        return error


async def outcomes(models, model, count, account=None):
    """Of `count` calls that start together: each its own eval, unless they share `account`."""
    calls = [outcome(models, model, f"Ticket {number}", account) for number in range(count)]
    return await asyncio.gather(*calls)


APP_PATHS = {
    "openai": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/messages",
}


def apps_call(model, path, body):
    """The call for a request that an app sends to the gateway."""
    settings = Settings(models={"default": model})
    return recognise(settings, "POST", "", f"/v1{path}", {}, json.dumps(body).encode()).call()
