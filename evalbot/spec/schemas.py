"""JSON Schemas of the three kinds of file, for editors."""

from evalbot.spec.base import Spec
from evalbot.spec.evals import EvalFile
from evalbot.spec.settings import Settings
from evalbot.spec.workflow import WorkflowFile
from evalbot.values import JsonObject

_MODELS: dict[str, type[Spec]] = {"settings": Settings, "workflow": WorkflowFile, "eval": EvalFile}


def json_schemas() -> dict[str, JsonObject]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {name: dialect | model.model_json_schema() for name, model in _MODELS.items()}
