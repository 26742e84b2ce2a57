"""What all models of results share."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from evalbot.deferring import adapter_of


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True, validate_by_name=True, serialize_by_alias=True)


class Compact:
    """For dataclasses of which a report has some for each case. A model takes far more room."""

    __slots__ = ()
    __pydantic_config__ = ConfigDict(strict=False, extra="ignore", allow_inf_nan=False)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        kind: type = type(self)
        dumped: dict[str, Any] = adapter_of(kind).dump_python(self, **options)
        return dumped
