"""What all file models share."""

import difflib
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from evalbot.values import JsonObject
from evalbot.wording import shorten


class Spec(BaseModel):
    """Strict, because a misspelt key would otherwise be a check that never runs."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    def written(self) -> JsonObject:
        """The keys that differ from their defaults, as a file spells them."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.6)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""


def _valid_schema(schema: JsonObject) -> JsonObject:
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    from evalbot.spec.expressions import compiled

    formats = FormatChecker(())
    formats.checks("regex", ValueError)(lambda v: not isinstance(v, str) or bool(compiled(v)))
    try:
        Draft202012Validator.check_schema(schema, format_checker=formats)
    except RecursionError:
        raise ValueError("the schema is nested too deeply") from None
    except SchemaError as error:
        place = ".".join(map(str, error.path))
        cause = shorten(error.message, 300) + (f": {error.cause}" if error.cause else "")
        raise ValueError(f"not a valid JSON Schema at `{place}`: {cause}") from None
    return schema


Name = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0)]
JsonSchema = Annotated[JsonObject, AfterValidator(_valid_schema)]
