"""The `resources` section: how many nodes each role asks for."""

from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    WrapSerializer,
    field_validator,
    model_validator,
)

from provision.schema import Model, context_of
from provision.schema.values import Label, matching, one_of, one_or_more, single_if_alone

MOST_NODES = 10_000


class Demand(Model):
    count: Annotated[int, Field(ge=1, le=MOST_NODES)]
    min: Annotated[int, Field(ge=0)] = 1
    cluster: Label | None = None
    topology: Annotated[str, one_of("arbitrary", "best_proximity")] = "arbitrary"

    @model_validator(mode="before")
    @classmethod
    def _from_count(cls, value: Any) -> Any:
        return {"count": value} if isinstance(value, str | int) else value

    @field_validator("min")
    @classmethod
    def _within_count(cls, least: int, info: ValidationInfo) -> int:
        if least > info.data.get("count", least):
            raise ValueError(f"{least} is more than the count of {info.data['count']}")
        return least

    @field_validator("cluster")
    @classmethod
    def _not_local(cls, cluster: str | None, info: ValidationInfo) -> str | None:
        context = context_of(info)
        if cluster and context and context.peek("provider", "type", default="local") == "local":
            raise ValueError("the local provider has no clusters")
        return cluster


RoleName = Annotated[
    str,
    matching(
        r"(?!(all|ungrouped)$)[A-Za-z][A-Za-z0-9_-]{0,49}",
        "cannot name an inventory group: use up to 50 letters, digits, '_' or '-', "
        "starting with a letter, and neither 'all' nor 'ungrouped'",
    ),
]
Demands = Annotated[
    tuple[Demand, ...],
    BeforeValidator(one_or_more),
    WrapSerializer(single_if_alone),
]
Resources = dict[RoleName, Demands]
