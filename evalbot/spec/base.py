"""What all file models share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evalbot.matching.schema_fit import valid_schema
from evalbot.values import JsonObject, to_text


class Spec(BaseModel):
    """A part of a file.

    It is strict, because a misspelt key would otherwise be a check that never runs.
    """

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    def written(self) -> JsonObject:
        """The keys that differ from their defaults, as a file spells them."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


def first_cause(error: ValidationError) -> str:
    """With the key that it is about, if there is one."""
    detail = error.errors()[0]
    place = "".join(f"`{key}`: " for key in detail["loc"][:1])
    return place + detail["msg"].removeprefix("Value error, ")


def _as_text(value: Any) -> Any:
    return to_text(value) if isinstance(value, bool | int | float) else value


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise ValueError("is not the name of a header")
    return name


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line of text")
    return text


Name = Annotated[str, Field(min_length=1)]
ScalarText = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[ScalarText, AfterValidator(_one_line)]
Seconds = Annotated[float, Field(gt=0)]
JsonSchema = Annotated[JsonObject, AfterValidator(valid_schema)]
