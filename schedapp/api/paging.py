"""Every list is `{"items": [...], "next": CURSOR}`. Sending `after=CURSOR` gets the next page; null is the end."""

from collections.abc import Callable
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from pydantic import AfterValidator, BaseModel, Field

from schedapp.spec.base import storable
from schedapp.spec.problems import InvalidInput

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)

# For query values and paths: what neither database can hold is refused before it gets there.
Term = Annotated[str, Field(max_length=1000), AfterValidator(storable)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Labels = Annotated[list[Term], Field(max_length=20, description="`key=value` or a bare key. All must match.")]


class Paging(BaseModel):
    """A route takes `paging: Query[Paging]`, or a subclass that adds its filters."""

    limit: int = Field(100, ge=1, le=1000)
    after: Term = Field("", description="The `next` of the page before.")


class PagingByOffset(BaseModel):
    """For a list that is worked out rather than stored, whose items have no key."""

    limit: int = Field(100, ge=1, le=1000)
    after: int = Field(0, ge=0, le=10**9, description="The `next` of the page before.")

    def following(self, total: int) -> str | None:
        return str(self.after + self.limit) if self.after + self.limit < total else None


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


def page_of(rows: QuerySet[Row], paging: Paging, show: Callable[[Row], Any], order: str = "id") -> dict[str, Any]:
    """`order` is one unique field, such as `name` or `-id`, so that a page costs the same however deep it is."""
    field = order.removeprefix("-")
    if paging.after:
        try:
            rows = rows.filter(**{f"{field}__{'gt' if field == order else 'lt'}": paging.after})
        except ValueError:
            raise InvalidInput("send the `next` of the page before", "after") from None
    found = list(rows.order_by(order)[: paging.limit + 1])
    following = str(getattr(found[-2], field)) if len(found) > paging.limit else None
    return {"items": [show(row) for row in found[: paging.limit]], "next": following}


def page_by_name(items: list[dict[str, Any]], paging: Paging) -> dict[str, Any]:
    """For a list that is worked out whole, in order of `name`."""
    rest = [item for item in items if item["name"] > paging.after]
    return {"items": rest[: paging.limit], "next": rest[paging.limit - 1]["name"] if rest[paging.limit :] else None}
