"""What all file models share."""

import difflib
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from evalbot.matching.schema_fit import valid_schema
from evalbot.values import JsonObject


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


Name = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0)]
JsonSchema = Annotated[JsonObject, AfterValidator(valid_schema)]
