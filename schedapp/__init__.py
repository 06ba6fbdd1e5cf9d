"""A job scheduler that shows what will run, what ran, and why something did not.

The public names load on first use, and bring neither Django nor Celery with them.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from schedapp import connectors
    from schedapp.client.interface import Client as Client
    from schedapp.client.replies import CallFailed as CallFailed
    from schedapp.sdk.approval import Approval as Approval
    from schedapp.sdk.automation import After as After
    from schedapp.sdk.automation import Cron as Cron
    from schedapp.sdk.automation import Files as Files
    from schedapp.sdk.automation import FixedRate as FixedRate
    from schedapp.sdk.automation import Webhook as Webhook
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
    from schedapp.spec.problems import InvalidInput as InvalidInput
    from schedapp.spec.problems import NotFound as NotFound
else:
    _NAMES_IN = {
        "client.interface": ["Client"],
        "client.replies": ["CallFailed"],
        "spec.problems": ["InvalidInput", "NotFound"],
        "sdk.approval": ["Approval"],
        "sdk.automation": ["After", "Cron", "Files", "FixedRate", "Webhook"],
        "sdk.context": ["Context", "ctx"],
        "sdk.environment": ["TaskEnvironment"],
        "sdk.local": ["run", "with_runcontext"],
        "sdk.options": ["Cache", "Resources", "Secret"],
        "sdk.task": ["NativeInterface", "TaskTemplate"],
        "sdk.trigger": ["Trigger", "TriggerTime"],
    }
    _MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}
    __all__ = ["connectors", *_MODULE_OF]

    def __getattr__(name):
        if name == "connectors":
            return __import__("schedapp.connectors", fromlist=["*"])
        if name not in _MODULE_OF:
            raise AttributeError(f"schedapp has no {name!r}; it has {', '.join(sorted(__all__))}")
        value = globals()[name] = getattr(__import__(f"schedapp.{_MODULE_OF[name]}", fromlist=[name]), name)
        return value

    def __dir__():
        return __all__
