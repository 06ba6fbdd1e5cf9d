"""One step of a job: what it does, where, and when it may start."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, model_validator

from schedapp.spec.actions import ConnectorSpec, Function, HttpSpec, WaitForSpec
from schedapp.spec.base import AnyCase, Duration, Name, OneOrMany, PositiveDuration, Spec, Text, VariableName, matching
from schedapp.spec.conditions import Cache, SensorSpec, WindowSpec
from schedapp.spec.placement import Image, Mount, ResourcesSpec
from schedapp.spec.problems import InvalidInput

ACTIONS = ("shell", "python", "http", "connector", "wait_for")
LONGEST_BACKOFF = 3600

When = Literal["all_success", "all_done", "all_failed", "one_success", "one_failed", "none_failed", "always"]
Filled = Annotated[Text, matching(r"(?s)\s*\S.*", "it is empty")]


def _shorthand(key: str, spec: type[Spec]) -> BeforeValidator:
    """Lets a bare text stand for `{key: text}`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value, json_schema_input_type=spec | str
    )


class StepSettings(Spec):
    """The keys of a step. On a job they are defaults for its steps, or else its one step."""

    shell: Filled | None = None
    python: Function | None = None
    http: Annotated[HttpSpec, _shorthand("url", HttpSpec)] | None = None
    connector: ConnectorSpec | None = None
    wait_for: Annotated[WaitForSpec, _shorthand("job", WaitForSpec)] | None = None
    # Deploy sets these two: the file's folder, which `workdir` starts from, and the Python code stored with it.
    folder: Filled | None = None
    code: Annotated[str, matching(r"[0-9a-f]{64}", "this is the digest of stored code, set by deploy")] | None = None

    workdir: Filled | None = None
    interpreter: Filled | None = None
    user: Filled | None = None
    stdin: Text | None = None
    env_vars: dict[VariableName, Text] = {}
    env_file: Filled | None = None
    secrets: dict[VariableName, Name] = {}
    setup: Function | None = None
    reuse: bool = False
    background: Annotated[Literal["wait", "stop", "leave"], AnyCase] = "wait"
    queue: Name = "default"
    interruptible: bool = False
    resources: ResourcesSpec | None = None
    image: Image | None = None
    mounts: Annotated[list[Mount], OneOrMany] = []

    when: Annotated[When, AnyCase] = "all_success"
    depends_on_past: bool = False
    sensor: SensorSpec | None = None
    window: WindowSpec | None = None
    pool: Name | None = None
    priority: int = Field(0, ge=-1_000_000, le=1_000_000)
    cache: Cache = None
    timeout: PositiveDuration | None = None
    retries: int = Field(0, ge=0, le=10_000)
    retry_delay: Duration = 30
    backoff: float = Field(2, ge=1, le=100)
    skip_exit_codes: Annotated[list[Annotated[int, Field(ge=1, le=255)]], OneOrMany] = []

    @field_serializer("cache", mode="wrap")
    def _write_cache(self, cache: object, write: Any) -> Any:
        # A blank key would inherit the job's setting instead of turning the cache off.
        return write(cache) if cache else False


# Keys that mean something only to some kinds of step. A step does not inherit those that it has no use for.
_PROCESS = ("shell", "python", "http", "connector")
APPLIES_TO = {
    **dict.fromkeys(["workdir", "user", "env_vars", "env_file", "secrets", "resources", "pool", "cache"], _PROCESS),
    **dict.fromkeys(["folder", "queue", "priority", "interruptible", "window"], _PROCESS),
    **dict.fromkeys(["stdin", "skip_exit_codes", "background", "image", "mounts"], ("shell", "python")),
    **dict.fromkeys(["setup", "code"], ("python", "connector")),
    "interpreter": ("shell", "python", "connector"),
    "reuse": ("python",),
    "sensor": ("shell", "python", "http"),
}


class StepSpec(StepSettings):
    name: Name
    needs: Annotated[list[Name], OneOrMany] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        actions = [action for action in ACTIONS if getattr(self, action) is not None]
        if len(actions) != 1:
            raise InvalidInput(f"a step needs exactly one of {', '.join(ACTIONS)}", *actions[1:2])
        for key in self.model_fields_set & APPLIES_TO.keys():
            if actions[0] not in APPLIES_TO[key]:
                raise InvalidInput(f"this has no effect on a {actions[0]} step; remove it", key)
        return self

    @property
    def action(self) -> str:
        return next(action for action in ACTIONS if getattr(self, action) is not None)

    def delay_before_retry(self, retries_used: int) -> float:
        grown: float = self.retry_delay * self.backoff ** min(retries_used, 100)
        return min(grown, max(LONGEST_BACKOFF, self.retry_delay))


def action_of(step: dict[str, Any]) -> str | None:
    return next((action for action in ACTIONS if step.get(action) is not None), None)


def has_several_lines(script: str) -> bool:
    return "\n" in script.strip()


def shebang_of(script: object) -> str | None:
    """The command that a script's first line names after `#!`."""
    if isinstance(script, str) and script.lstrip().startswith("#!") and has_several_lines(script):
        return script.lstrip().partition("\n")[0][2:].strip() or None
    return None


def is_of_use(key: str, steps: list[dict[str, Any]]) -> bool:
    """Whether the key means anything to one of these steps, as written."""
    if key == "when":
        return any(step.get("needs") for step in steps)
    return key not in APPLIES_TO or any(action_of(step) in APPLIES_TO[key] for step in steps)


_MERGED_BY_KEY = ("env_vars", "secrets", "labels", "inputs", "resources")


def laid_over(beneath: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Settings with their defaults filled in: maps merge by key, and an unset value keeps the one beneath."""
    action = action_of(above)
    merged = {key: value for key, value in beneath.items() if not action or action in APPLIES_TO.get(key, ACTIONS)}
    if shebang_of(above.get("shell")):  # The script's own choice is the more specific.
        merged.pop("interpreter", None)
    for key, value in above.items():
        if key in _MERGED_BY_KEY and isinstance(value, dict):
            merged[key] = merged.get(key, {}) | value
        elif value is not None:
            merged[key] = value
    return merged
