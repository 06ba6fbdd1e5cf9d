"""Tasks: things that can be called, and that a step can run."""

from __future__ import annotations

from schedapp.sdk.flow import Flow, Joinable, fan_out
from schedapp.sdk.options import NO_DEFAULT, Origin, Value, laid_over, one_or_many

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from schedapp.sdk.calls import Call
    from schedapp.sdk.trigger import Trigger

_CALL_OPTIONS = frozenset({"retries", "timeout", "env_vars"})
# The task that the running step runs. A global, since threads that it starts inherit no context variables.
step_task: list[TaskTemplate | None] = [None]


def is_in_async_code() -> bool:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class NativeInterface(Value):
    """Each input is a type, or a (type, default) pair in which None means no default. Each output is a type."""

    def __init__(self, inputs: Mapping[str, Any] | None = None, outputs: Mapping[str, Any] | None = None) -> None:
        pairs = {name: kind if isinstance(kind, tuple) else (kind, None) for name, kind in (inputs or {}).items()}
        self.inputs = {
            name: (kind, NO_DEFAULT if default is None or getattr(default, "__name__", "") == "_empty" else default)
            for name, (kind, default) in pairs.items()
        }
        self.outputs = dict(outputs or {})


class TaskGroup:
    """What a task knows of its `TaskEnvironment`: the defaults that it shares, and the files stored with its code."""

    def __init__(self, name: str, options: dict[str, Any], include: Any = ()) -> None:
        self.name, self.options, self.include, self.origin = name, options, one_or_many(include), Origin()


class TaskTemplate(Joinable):
    """The base of every task. `options` are a step's or a job's keys, as `env.task` takes them.

    `secrets` maps a connector's keyword to the environment variable that holds its value.
    """

    def __init__(
        self,
        name: str,
        interface: NativeInterface | Mapping[str, Any] | None = None,
        task_type: str = "python",
        task_type_version: int = 0,
        *,
        secrets: Mapping[str, str] | None = None,
        poll_every: Any = None,
        triggers: Any = (),
        **options: Any,
    ) -> None:
        self.name, self.task_type, self.task_type_version = name, task_type, task_type_version
        self.step_name = name
        self.unmapped = self  # In the copy that `map` makes, the task itself.
        self.interface = interface
        self.secrets, self.poll_every = dict(secrets or {}), poll_every
        self.triggers: tuple[Trigger, ...] = one_or_many(triggers)
        self.options = laid_over({}, options)
        self.environment: TaskGroup | None = None
        self.origin = Origin()
        self.custom: dict[str, Any] = {}  # For a connector's `create`: what `custom_config` gave, or a step's `config`.

    @property
    def all_options(self) -> dict[str, Any]:
        """Its own options over its environment's."""
        return laid_over(self.environment.options if self.environment else {}, self.options)

    @property
    def interface(self) -> NativeInterface:
        return self._interface or self._find_interface()

    @interface.setter
    def interface(self, given: NativeInterface | Mapping[str, Any] | None) -> None:
        """Accept a mapping too, which has the keys `inputs` and `outputs` or is the inputs themselves."""
        if given and not isinstance(given, NativeInterface):
            given = NativeInterface(**given) if given.keys() <= {"inputs", "outputs"} else NativeInterface(given)
        self._interface = given if isinstance(given, NativeInterface) else None

    def _find_interface(self) -> NativeInterface:
        return NativeInterface()

    def custom_config(self, sctx: None = None) -> dict[str, Any] | None:
        """Return settings for the task's connector, which finds them in `task_template.custom`."""
        return self.custom

    async def execute(self, **inputs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs AsyncConnectorExecutorMixin before TaskTemplate")

    async def aio(self, *values: Any, **inputs: Any) -> Any:
        """Call it from async code."""
        bound, call = self.bind(values, inputs), self._as_called()
        return await (call.run_async(lambda: self.execute(**bound)) if call else self.execute(**bound))

    def map(self, source: Any = None, *, max_parallel: int | None = None) -> Flow:
        """Make it a step that runs once for each `item` of a task's output, a list, or the input of that name.

        Without a source it goes over the output of the step before it, as in `list_files >> load.map()`.
        """
        if self.interface.inputs and "item" not in self.interface.inputs:
            raise TypeError(f"{self.name} needs a parameter called item, to be given each item in")
        mapped = object.__new__(type(self))
        vars(mapped).update(vars(self), options=laid_over(self.options, {"max_parallel": max_parallel}))
        return fan_out(mapped, source)

    def _as_called(self) -> Call | None:
        """Return what applies its options, if it has any to apply as a task that another task calls."""
        if step_task[0] is self.unmapped or _CALL_OPTIONS.isdisjoint(self.all_options):
            return None
        from schedapp.sdk.calls import Call

        return Call.of(self.unmapped, step_task[0])

    def __call__(self, *values: Any, **inputs: Any) -> Any:
        """Return the result or, inside async code, something to await."""
        import asyncio

        call = self.aio(*values, **inputs)
        return call if is_in_async_code() else asyncio.run(call)

    def bind(self, values: tuple[Any, ...], inputs: dict[str, Any]) -> dict[str, Any]:
        if self._interface is None and not values:
            return inputs
        from inspect import Parameter, Signature

        parameters = [
            Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
            for name, (_, default) in self.interface.inputs.items()
        ]
        bound = Signature(parameters).bind(*values, **inputs)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            if value is NO_DEFAULT:
                raise TypeError(f"{self.name} needs the input {name!r}")
        return dict(bound.arguments)

    def arguments(self, inputs: dict[str, Any], outputs: dict[str, Any], shares_inputs: bool) -> dict[str, Any]:
        """Convert stored values to their parameters' types. One step of several takes only those that it declares."""
        if not inputs and not outputs:
            return {}
        from schedapp.sdk.annotations import native

        kinds = {name: kind for name, (kind, _) in self.interface.inputs.items()}
        given = {name: value for name, value in inputs.items() if name in kinds or not shares_inputs}
        given.update((name, value) for name, value in outputs.items() if name in kinds)
        return {name: native(value, kinds.get(name)) for name, value in given.items()}

    def call_as_step(self, inputs: dict[str, Any], outputs: dict[str, Any], shares_inputs: bool) -> Any:
        step_task[0] = self.unmapped
        return self(**self.arguments(inputs, outputs, shares_inputs))

    def __repr__(self) -> str:
        return f"<task {self.name}>"


class FunctionTask(TaskTemplate):
    """A decorated function. Calling it calls the function."""

    def __init__(self, func: Callable[..., Any], name: str) -> None:
        super().__init__(name)
        self.func = self.__wrapped__ = func
        for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, attribute, getattr(func, attribute, None))

    def _find_interface(self) -> NativeInterface:
        from schedapp.sdk.annotations import parameters_of

        found = NativeInterface()
        found.inputs = parameters_of(self.func)
        self.interface = found
        return found

    def __call__(self, *values: Any, **inputs: Any) -> Any:
        if not (call := self._as_called()):
            return self.func(*values, **inputs)
        import inspect

        run = call.run_async if inspect.iscoroutinefunction(self.func) else call.run
        return run(lambda: self.func(*values, **inputs))

    async def aio(self, *values: Any, **inputs: Any) -> Any:
        import asyncio
        import inspect

        if inspect.iscoroutinefunction(self.func):
            return await self(*values, **inputs)
        return await asyncio.to_thread(self, *values, **inputs)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])  # Pickled by name, as a function is, for `multiprocessing`.
