"""What all file models share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from evalbot.matching.schema_fit import valid_schema
from evalbot.values import JsonObject


class Spec(BaseModel):
    """A part of a file.

    It is strict, because a misspelt key would otherwise be a check that never runs.
    """

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, defer_build=True)

    def written(self) -> JsonObject:
        """The keys that differ from their defaults, as a file spells them."""
        return self.model_dump(by_alias=True, exclude_defaults=True)


Name = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0)]
JsonSchema = Annotated[JsonObject, AfterValidator(valid_schema)]
