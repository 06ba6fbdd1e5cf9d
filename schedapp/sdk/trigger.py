"""What starts a task, with the inputs and overrides of its runs."""

from __future__ import annotations

from schedapp.sdk.automation import Automation, Cron
from schedapp.sdk.options import Origin, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_RUN_POLICIES = ("missed", "max_late", "deadline", "overlap", "wait_for_interval", "revision", "renamed_from")
_SCHEDULE_POLICIES = ("start", "end", "max_fires", "calendar", "on_excluded", "jitter")
POLICIES = _RUN_POLICIES + _SCHEDULE_POLICIES


class _TriggerTime:
    def __repr__(self) -> str:
        return "TriggerTime"

    def __reduce__(self) -> str:
        return "TriggerTime"  # So that a copy is still this one.


TriggerTime = _TriggerTime()
"""As the value of an input: the due time of each run, in UTC."""


def _preset(default_name: str, expression: str) -> Any:
    def make(
        cls: type[Trigger],
        /,
        trigger_time_input_key: str | None = None,
        *,
        name: str = default_name,
        timezone: str = "UTC",
        inputs: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Trigger:
        if trigger_time_input_key is not None:
            if (inputs or {}).get(trigger_time_input_key, TriggerTime) is not TriggerTime:
                raise ValueError(f"{trigger_time_input_key!r} is bound to the due time and given a value too")
            inputs = {trigger_time_input_key: TriggerTime, **(inputs or {})}
        on_clock_change = {key: options.pop(key) for key in ("on_gap", "on_repeat") if key in options}
        return cls(name, Cron(expression, timezone, **on_clock_change), inputs=inputs, **options)

    make.__name__, make.__doc__ = default_name, f"A trigger on `{expression}`. It takes a trigger's other options too."
    return classmethod(make)


class Trigger(Value):
    """`policies` are those of a trigger in YAML: `missed`, `overlap`, `start`, `calendar` and the rest.

    With no `automation`, it is a named set of inputs to run by hand.
    """

    def __init__(
        self,
        name: str,
        automation: Automation | None = None,
        description: str = "",
        auto_activate: bool = True,
        inputs: Mapping[str, Any] | None = None,
        env_vars: Mapping[str, str] | None = None,
        interruptible: bool | None = None,
        overwrite_cache: bool = False,
        queue: str | None = None,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        custom_context: Mapping[str, str] | None = None,
        **policies: Any,
    ) -> None:
        if not name or not str(name).strip():
            raise ValueError("Trigger name cannot be empty")
        if automation is not None and not isinstance(automation, Automation):
            raise ValueError(f"Automation must be one such as Cron, FixedRate or After, or None, not {automation!r}")
        for key in policies.keys() - POLICIES:
            raise TypeError(f"Trigger has no option {key!r}; its policies are {', '.join(POLICIES)}")
        if "start" in policies and automation and "start" in automation.written():
            raise ValueError("give start_time on the FixedRate or start on the trigger, not both")
        self.name, self.automation, self.description, self.auto_activate = name, automation, description, auto_activate
        self.inputs, self.env_vars, self.interruptible = inputs, env_vars, interruptible
        self.overwrite_cache, self.queue = overwrite_cache, queue
        self.labels, self.annotations, self.custom_context = labels, annotations, custom_context
        vars(self).update(policies)
        self._origin = Origin()
        if len(self.time_inputs) > 1:
            raise ValueError("only one input can be bound to TriggerTime")

    minutely = _preset("minutely", "* * * * *")
    hourly = _preset("hourly", "0 * * * *")
    daily = _preset("daily", "0 0 * * *")
    weekly = _preset("weekly", "0 0 * * 0")
    monthly = _preset("monthly", "0 0 1 * *")

    @property
    def time_inputs(self) -> list[str]:
        return [name for name, value in (self.inputs or {}).items() if value is TriggerTime]

    def written(self) -> dict[str, Any]:
        keys = self._public()
        if automation := keys.pop("automation"):
            keys.update(automation.written())
        keys["inputs"] = {name: value for name, value in (self.inputs or {}).items() if value is not TriggerTime}
        if hasattr(keys.get("deadline"), "total_seconds"):  # As a bare number, it would be refused.
            keys["deadline"] = f"{keys['deadline'].total_seconds()}s"
        keys["trigger_time_input_key"] = next(iter(self.time_inputs), None)
        return {key: value for key, value in keys.items() if value is not None}
