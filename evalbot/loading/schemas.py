"""JSON Schemas of each kind of file, for editors."""

from evalbot.loading.own_format import WorkflowFile
from evalbot.spec.base import Spec
from evalbot.spec.datasets.references import FROM
from evalbot.spec.decisions import AnswersFile
from evalbot.spec.evals import CaseFile, EvalFile
from evalbot.spec.settings import Settings
from evalbot.values import JsonObject

_MODELS: dict[str, type[Spec]] = {
    "settings": Settings,
    "workflow": WorkflowFile,
    "eval": EvalFile,
    "decisions": AnswersFile,
}
_CHECK = {"$ref": "#/$defs/Check"}


def json_schemas() -> dict[str, JsonObject]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {name: dialect | model.model_json_schema() for name, model in _MODELS.items()}
    _allow_cases(schemas["eval"])
    return schemas


def _allow_cases(schema: JsonObject) -> None:
    """The models see a check only once its case has filled it in."""
    path = {"type": "string", "description": "Where in the case the value is, such as `expected`."}
    reference = {"type": "object", "properties": {FROM: path}, "required": [FROM]}
    keys = schema["$defs"]["Check"]["properties"]
    for key, own in keys.items():
        keys[key] = {"description": own.pop("description"), "anyOf": [own, reference]}
    case = CaseFile.model_json_schema()
    del case["$defs"]
    _retype(case, "case_id", {"type": ["string", "number"]})
    _retype(case, "expect", schema["properties"]["expect"])
    _retype(schema["$defs"]["Turn"], "expect", {"type": "array", "items": _CHECK})
    _retype(schema, "cases", {"anyOf": [{"type": "string"}, {"type": "array", "items": case}]})
    schema["anyOf"] = [
        {"required": schema.pop("required")},
        {"required": ["cases"]},
        {"required": ["check"]},
        {"required": ["scenario"]},
    ]


def _retype(schema: JsonObject, key: str, shape: JsonObject) -> None:
    """Gives a key another shape, and keeps its description."""
    keys = schema["properties"]
    keys[key] = shape | {"description": keys[key]["description"]}
