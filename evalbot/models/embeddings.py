"""A request for a text's embedding, as a call like any other."""

import math

from evalbot.errors import CannotEvaluate
from evalbot.models.call import ModelCall, NoAnswer
from evalbot.models.wire import chat, format_named
from evalbot.spec.settings import Model
from evalbot.values import Json, JsonObject, dig, is_number


def embedding_call(model: Model, text: str) -> ModelCall[list[float]]:
    """One text for each call, so that a reference is cached whatever it is compared with."""
    formats, body = model.service.formats, dict(model.params)
    if formats[0] == "gemini":
        wire = format_named("gemini")
        path = wire.path(model.model).replace(":generateContent", ":embedContent")
        body["content"] = {"parts": [{"text": text}]}
    elif "chat" in formats:
        wire, path = chat, model.service.mount + "/embeddings"
        body |= {"model": model.model, "input": text}
    else:
        raise CannotEvaluate(
            f"evalbot gets no embeddings from `{model.provider}`; "
            "give `models.embedding` a model with OpenAI's or Gemini's API"
        )
    return ModelCall(model, wire, path, body, wire.tokens, _read, output_cap=1, is_turn=False)


def _read(reply: JsonObject) -> tuple[list[float], bool]:
    vector: Json = dig(reply, "data", 0, "embedding") or dig(reply, "embedding", "values")
    is_numbers = isinstance(vector, list) and all(map(is_number, vector))
    if not (is_numbers and 0 < math.hypot(*vector) < math.inf):
        raise NoAnswer
    return vector, True
