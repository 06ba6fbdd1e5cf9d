"""One step of a job: what it does, where, and when it may start."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_serializer, model_validator

from schedapp.spec.actions import Function, SettingsModule
from schedapp.spec.base import (
    AnyCase,
    Duration,
    FromText,
    ListedName,
    Name,
    OneOrMany,
    PositiveDuration,
    Text,
    VariableName,
    matching,
)
from schedapp.spec.conditions import Cache, SensorSpec, WindowSpec
from schedapp.spec.fan_out import DEFAULT_PARALLEL, MAX_ITEMS, ForEach
from schedapp.spec.placement import Image, Mount, ResourcesSpec
from schedapp.spec.problems import InvalidInput
from schedapp.spec.step_kinds import KIND_SPECIFIC_SETTINGS, STEP_KINDS, Filled, StepKind, StepKindKeys, kind_of

LONGEST_BACKOFF = 3600

When = Literal["all_success", "all_done", "all_failed", "one_success", "one_failed", "none_failed", "always"]
Digest = Annotated[str, matching(r"[0-9a-f]{64}", "this is the digest of stored code, set by deploy")]
BUNDLE_KEYS = ("code", "stored_files")


class StepSettings(StepKindKeys):
    """The keys of a step. On a job they are defaults for its steps, or else its one step."""

    # Deploy sets these three: the file's folder, which `workdir` starts from, and the Python code and the other files
    # that are stored with it.
    folder: Filled | None = None
    code: Digest | None = None
    stored_files: Digest | None = None

    include: Annotated[list[Filled], OneOrMany] = Field(default_factory=list)
    workdir: Filled | None = None
    interpreter: Filled | None = None
    django_settings: SettingsModule | None = None
    user: Filled | None = None
    stdin: Text | None = None
    env_vars: dict[VariableName, Text] = Field(default_factory=dict)
    env_file: Annotated[list[Filled], OneOrMany] | None = None
    secrets: dict[VariableName, Name] = Field(default_factory=dict)
    setup: Function | None = None
    reuse: bool = False
    background: Annotated[Literal["wait", "stop", "leave"], AnyCase] = "wait"
    queue: ListedName = "default"
    interruptible: bool = False
    resources: ResourcesSpec | None = None
    image: Image | None = None
    entrypoint: Filled | None = None
    mounts: Annotated[list[Mount], OneOrMany] = Field(default_factory=list)

    when: Annotated[When, AnyCase] = "all_success"
    for_each: ForEach | None = None
    on_each_worker: bool = False
    max_parallel: Annotated[int, Field(ge=1, le=MAX_ITEMS), FromText] = DEFAULT_PARALLEL
    depends_on_past: bool = False
    sensor: SensorSpec | None = None
    window: WindowSpec | None = None
    pool: Name | None = None
    priority: Annotated[int, Field(ge=-1_000_000, le=1_000_000), FromText] = 0
    cache: Cache = None
    timeout: PositiveDuration | None = None
    retries: Annotated[int, Field(ge=0, le=10_000), FromText] = 0
    retry_delay: Duration = 30
    backoff: float = Field(2, ge=1, le=100)
    skip_exit_codes: Annotated[list[Annotated[int, Field(ge=1, le=255), FromText]], OneOrMany] = Field(
        default_factory=list
    )

    @field_serializer("env_file", when_used="unless-none")
    def _write_env_file(self, paths: list[str]) -> str | list[str]:
        return paths[0] if len(paths) == 1 else paths

    @field_serializer("cache", mode="wrap")
    def _write_cache(self, cache: object, write: Any) -> Any:
        # A blank key would inherit the job's setting instead of turning the cache off.
        return write(cache) if cache else False


class StepSpec(StepSettings):
    name: ListedName
    needs: Annotated[list[Name], OneOrMany] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check(self) -> Self:
        keys = [key for key in STEP_KINDS if getattr(self, key) is not None]
        if len(keys) != 1:
            raise InvalidInput(f"a step needs exactly one of {', '.join(STEP_KINDS)}", *keys[1:2])
        for setting in (self.model_fields_set & KIND_SPECIFIC_SETTINGS) - self.kind.settings:
            raise InvalidInput(f"this has no effect on a {keys[0]} step; remove it", setting)
        if self.connector and self.connector.is_celery:
            for name in set(self.connector.config.get("outputs", ())) - set(self.needs):
                raise InvalidInput(f"{name!r} is not among this step's needs", "connector", "config", "outputs")
        return self

    @property
    def kind(self) -> StepKind:
        kind = kind_of(vars(self))
        assert kind
        return kind

    @property
    def is_fan_out(self) -> bool:
        return self.for_each is not None or self.on_each_worker

    @property
    def item_noun(self) -> str:
        return "worker" if self.on_each_worker else "item"

    @property
    def bundles(self) -> list[str]:
        return bundles_of(vars(self))

    @property
    def source_step(self) -> str | None:
        """In a resolved step, the step whose output it goes over."""
        return self.for_each if isinstance(self.for_each, str) else None

    @property
    def outputs_needed(self) -> list[str]:
        """The steps whose outputs it is given. An item is not given the whole list as well."""
        return self.needs if self.for_each is None else [need for need in self.needs if need != self.for_each]

    @property
    def runs_in_own_project(self) -> bool:
        """Whether it runs in its worker's Django project, where the worker has one."""
        return runs_in_own_project(vars(self))

    def delay_before_retry(self, retries_used: int) -> float:
        grown: float = self.retry_delay * self.backoff ** min(retries_used, 100)
        return min(grown, max(LONGEST_BACKOFF, self.retry_delay))


def runs_in_own_project(step: Mapping[str, Any]) -> bool:
    kind = kind_of(step)
    is_elsewhere = step.get("code") or step.get("image") or (step.get("django_settings") and step.get("workdir"))
    return bool(kind and kind.accepts("django_settings") and not is_elsewhere)


def bundles_of(step: Mapping[str, Any]) -> list[str]:
    """Return the digests of the archives that are stored for a step, as written."""
    return [step[key] for key in BUNDLE_KEYS if step.get(key)]


def has_several_lines(script: str) -> bool:
    return "\n" in script.strip()


def shebang_of(script: object) -> str | None:
    """Return the command that a script's first line names after `#!`."""
    if isinstance(script, str) and script.lstrip().startswith("#!") and has_several_lines(script):
        return script.lstrip().partition("\n")[0][2:].strip() or None
    return None


def is_of_use(key: str, steps: list[dict[str, Any]]) -> bool:
    """Return whether the key means anything to one of these steps, as written."""
    if key == "when":
        return any(step.get("needs") for step in steps)
    if key == "max_parallel":
        return any(step.get("for_each") is not None or step.get("on_each_worker") for step in steps)
    return key not in KIND_SPECIFIC_SETTINGS or any(kind and kind.accepts(key) for kind in map(kind_of, steps))


_MERGED_BY_KEY = ("env_vars", "secrets", "labels", "inputs", "resources")


def laid_over(beneath: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Return settings with their defaults filled in. Maps merge by key, and an unset value keeps the one beneath."""
    kind = kind_of(above)
    merged = {key: value for key, value in beneath.items() if kind is None or kind.accepts(key)}
    if shebang_of(above.get("shell")):  # The script's own choice is the more specific.
        merged.pop("interpreter", None)
    for key, value in above.items():
        if key in _MERGED_BY_KEY and isinstance(value, dict):
            merged[key] = merged.get(key, {}) | value
        elif value is not None:
            merged[key] = value
    return merged
