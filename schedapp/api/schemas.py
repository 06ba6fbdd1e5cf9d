"""The types that requests and replies are built from."""

from collections.abc import Callable
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from pydantic import AfterValidator, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field

from schedapp.engine.access import Actor, Owned
from schedapp.reports.catalog.redact import hidden
from schedapp.reports.history.lineage import would_follow
from schedapp.spec.base import storable
from schedapp.spec.problems import InvalidInput

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)

# For query values and paths: what neither database can hold is refused before it gets there.
Term = Annotated[str, Field(max_length=1000), AfterValidator(storable)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
Labels = Annotated[list[Term], Field(max_length=20, description="`key=value` or a bare key. All must match.")]
TeamChoice = Annotated[Term, Field(description="Only this team's. `mine` stands for all of the caller's teams.")]
TeamName = Annotated[str | None, BeforeValidator(lambda team: team and str(team))]  # Read from a row's `team`.


class Shape(BaseModel):
    """The keys of a query, a body or a reply. Its validator is built on first use, since a command uses few."""

    model_config = ConfigDict(defer_build=True)


class Reply(Shape):
    """Reads its fields from the attributes of whatever a route returns."""

    model_config = ConfigDict(from_attributes=True, validate_by_name=True)  # `fill` gives fields by name.


def read_from(path: str, description: str | None = None) -> Any:
    """Declare a `Reply` field that is read from another attribute than its own name, such as `job.name`."""
    return Field(validation_alias=AliasPath(*path.split(".")), description=description)


class FollowerOut(Shape):
    trigger: str = Field(description="`JOB/NAME`")
    when: str = Field(description="What it waits for, in words.")
    active: bool = Field(description="If it is paused, it only records what reaches it.")


def show_followers(*job_ids: int) -> list[FollowerOut]:
    return [FollowerOut(trigger=str(t), when=t.describe(), active=t.active) for t in would_follow(*job_ids)]


def fill(schema: type[BaseModel], source: object, /, **given: Any) -> dict[str, Any]:
    """Return the `given` fields, and read the schema's others from `source` as a `Reply` would."""
    for name, field in schema.model_fields.items():
        if name not in given:
            alias = field.validation_alias
            given[name] = attrgetter(".".join(map(str, alias.path)) if isinstance(alias, AliasPath) else name)(source)
    return given


def readable(data: Any, actor: Actor, owner: Owned) -> Any:
    """Hide the values that roles below editor may not read."""
    return data if actor.edits(owner) else hidden(data)


class Paging(Shape):
    """A route takes `paging: Query[Paging]`, or a subclass that adds its filters."""

    limit: int = Field(100, ge=1, le=1000)
    after: Term = Field("", description="The `next` of the page before.")


class PagingByTeam(Paging):
    team: TeamChoice = ""


class PagingByOffset(Shape):
    """For a list that is worked out rather than stored, whose items have no key."""

    limit: int = Field(100, ge=1, le=1000)
    after: int = Field(0, ge=0, le=10**9, description="The `next` of the page before.")

    def following(self, total: int) -> str | None:
        return str(self.after + self.limit) if self.after + self.limit < total else None


class Page(Shape, Generic[Item]):
    items: list[Item]
    next: str | None


def page_of(
    rows: QuerySet[Row], paging: Paging, order: str = "id", show: Callable[[Row], Any] | None = None
) -> dict[str, Any]:
    """`order` is one unique field, such as `name` or `-id`, so that a page costs the same however deep it is."""
    field = order.removeprefix("-")
    if paging.after:
        try:
            rows = rows.filter(**{f"{field}__{'gt' if field == order else 'lt'}": paging.after})
        except ValueError:
            raise InvalidInput("send the `next` of the page before", "after") from None
    found = list(rows.order_by(order)[: paging.limit + 1])
    page = found[: paging.limit]
    following = str(getattr(page[-1], field)) if len(found) > paging.limit else None
    return {"items": list(map(show, page)) if show else page, "next": following}


def page_by_name(items: list[Any], paging: Paging) -> dict[str, Any]:
    """For a list that is worked out whole, in order of `name`."""
    rest = [item for item in items if item.name > paging.after]
    return {"items": rest[: paging.limit], "next": rest[paging.limit - 1].name if rest[paging.limit :] else None}
