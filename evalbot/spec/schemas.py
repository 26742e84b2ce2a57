"""JSON Schemas of each kind of file, for editors."""

from evalbot.spec.base import Spec
from evalbot.spec.datasets.references import FROM
from evalbot.spec.decisions import AnswersFile
from evalbot.spec.evals import Case, EvalFile
from evalbot.spec.settings import Settings
from evalbot.spec.workflow import WorkflowFile
from evalbot.values import JsonObject

_MODELS: dict[str, type[Spec]] = {
    "settings": Settings,
    "workflow": WorkflowFile,
    "eval": EvalFile,
    "decisions": AnswersFile,
}


def json_schemas() -> dict[str, JsonObject]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {name: dialect | model.model_json_schema() for name, model in _MODELS.items()}
    _allow_cases(schemas["eval"])
    return schemas


def _allow_cases(schema: JsonObject) -> None:
    """The models see a check only once its case has filled it in."""
    reference = {"type": "object", "properties": {FROM: {"type": "string"}}, "required": [FROM]}
    keys = schema["$defs"]["Check"]["properties"]
    for key, own in keys.items():
        keys[key] = {"description": own.pop("description"), "anyOf": [own, reference]}
    case = Case.model_json_schema()
    del case["$defs"]
    case["properties"]["case_id"] = {"type": ["string", "number"]}
    case["properties"]["expect"] = schema["properties"]["expect"]
    schema["properties"]["cases"] = {
        "anyOf": [{"type": "string"}, {"type": "array", "items": case}]
    }
    schema["anyOf"] = [
        {"required": schema.pop("required")},
        {"required": ["cases"]},
        {"required": ["check"]},
    ]
