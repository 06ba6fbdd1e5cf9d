"""A job scheduler that shows what will run, what ran, and why something did not.

The public names load on first use, and bring neither Django nor Celery with them.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from schedapp import connectors
    from schedapp.sdk.automation import Cron as Cron
    from schedapp.sdk.automation import FixedRate as FixedRate
    from schedapp.sdk.context import Context as Context
    from schedapp.sdk.context import ctx as ctx
    from schedapp.sdk.environment import TaskEnvironment as TaskEnvironment
    from schedapp.sdk.local import run as run
    from schedapp.sdk.local import with_runcontext as with_runcontext
    from schedapp.sdk.options import Cache as Cache
    from schedapp.sdk.options import Resources as Resources
    from schedapp.sdk.options import Secret as Secret
    from schedapp.sdk.task import NativeInterface as NativeInterface
    from schedapp.sdk.task import TaskTemplate as TaskTemplate
    from schedapp.sdk.trigger import Trigger as Trigger
    from schedapp.sdk.trigger import TriggerTime as TriggerTime
else:
    _HOMES = {
        **dict.fromkeys(["Cron", "FixedRate"], "automation"),
        **dict.fromkeys(["Context", "ctx"], "context"),
        **dict.fromkeys(["TaskEnvironment"], "environment"),
        **dict.fromkeys(["run", "with_runcontext"], "local"),
        **dict.fromkeys(["Cache", "Resources", "Secret"], "options"),
        **dict.fromkeys(["NativeInterface", "TaskTemplate"], "task"),
        **dict.fromkeys(["Trigger", "TriggerTime"], "trigger"),
    }
    __all__ = ["connectors", *_HOMES]

    def __getattr__(name):
        if name == "connectors":
            return __import__("schedapp.connectors", fromlist=["*"])
        if name not in _HOMES:
            raise AttributeError(f"schedapp has no {name!r}; it has {', '.join(sorted(__all__))}")
        value = globals()[name] = getattr(__import__(f"schedapp.sdk.{_HOMES[name]}", fromlist=[name]), name)
        return value

    def __dir__():
        return __all__
