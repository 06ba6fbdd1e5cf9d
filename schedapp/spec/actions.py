"""The values of the keys `manage`, `http`, `connector`, `wait_for` and `approval`, which each choose a kind of step."""

import re
import shlex
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from schedapp.spec.base import (
    AnyCase,
    Duration,
    FromText,
    IsJson,
    Name,
    OneOrMany,
    PositiveDuration,
    Spec,
    Text,
    VariableName,
    matching,
)
from schedapp.spec.celery_tasks import why_unfollowable
from schedapp.spec.problems import InvalidInput

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
Function = Annotated[
    Text, matching(r"[\w-]+(\.[\w-]+)*:\w+(\.\w+)*", "write module:function, such as reports.daily:run")
]
SettingsModule = Annotated[Text, matching(r"\w+(\.\w+)*(?<!\.py)", "name a module, such as shop.settings")]
HeaderName = Annotated[str, matching(r"(?a)[\w!#$%&'*+.^`|~-]+", "a header's name has no spaces or colons")]
HeaderValue = Annotated[Text, matching(r"[^\r\n]*", "a header's value is one line")]


def command_words(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\\n", ""))
    except ValueError:
        raise ValueError("a quote is not closed, or this ends with a backslash") from None


def _management_command(command: str) -> str:
    name, *arguments = command_words(command) or [""]
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", command, flags=re.DOTALL)
    if not re.fullmatch(r"\w[\w-]*", name) or name in ("python", "python3", "django-admin"):
        raise ValueError("start with the command's name, without manage.py, as in clearsessions --verbosity 2")
    if found := re.search(r"[|&;<>`]|\$\(", unquoted):
        raise ValueError(f"no shell reads this, so {found[0]} would do nothing; quote it, or use a shell step")
    if re.search(r"\n\s*[^\s-]", unquoted):
        raise ValueError("a step runs one command; end a line with a backslash to continue it, or add a step")
    if found := re.search(r"\$(SCHEDAPP_\w+)", command) or re.search(r"\$([A-Za-z_]\w*)", unquoted):
        raise ValueError(f"write the variable as ${{{found[1]}}}")
    if any(word.partition("=")[0] in ("--settings", "--pythonpath") for word in arguments):
        raise ValueError("Django is set up before the command starts; choose its settings with django_settings")
    return command.strip()


ManagementCommand = Annotated[Text, Field(max_length=100_000), AfterValidator(_management_command)]


def _web_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if "$" in parts.netloc or "{" in parts.netloc:
        raise ValueError("the host must be written out; variables can be used in the path and the query")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full address that starts with http:// or https://")
    if parts.username is not None:
        raise ValueError("put credentials in an Authorization header, from a secret, not in the address")
    return url.strip()


WebAddress = Annotated[Text, AfterValidator(_web_address)]


class HttpSpec(Spec):
    url: WebAddress
    # Unset is GET, or POST when there is something to send.
    method: Annotated[Method, BeforeValidator(lambda method: str(method).upper())] | None = None
    headers: dict[HeaderName, HeaderValue] = {}
    body: Text | None = None
    json_body: Annotated[Any, IsJson] = Field(None, alias="json")
    expect_status: Annotated[list[Annotated[int, Field(ge=100, le=599), FromText]], OneOrMany] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.body is not None and self.json_body is not None:
            raise InvalidInput("give body or json, not both", "json")
        for name, value in self.headers.items():
            if name.lower() == "host" and "${" in value:
                raise InvalidInput("the host must be written out", "headers", name)
        return self


def has_password(url: str) -> bool:
    """A broker's address can be a list, hold an unquoted key, or have its password in the query."""
    return bool(re.search(r"://[^:/@]*:[^@]*@|[?&]\w*password=", url[:4000], re.IGNORECASE))


def _without_password(url: str) -> str:
    if has_password(url):
        raise ValueError("this holds a password; store the address as a secret, and name it under secrets")
    return url


class HttpJobConfig(Spec):
    url: WebAddress
    json_body: dict[str, Any] = Field({}, alias="json")
    id_field: Text = "id"
    status_url: WebAddress | None = None
    status_field: Text = "status"
    succeeded: Annotated[list[Text], OneOrMany] = []
    failed: Annotated[list[Text], OneOrMany] = []
    aborted: Annotated[list[Text], OneOrMany] = []
    message_field: Text = "message"
    output_field: Text | None = None
    link_field: Text = "log_url"
    cancel_url: WebAddress | None = None
    cancel_method: Literal["DELETE", "POST", "PUT", "PATCH"] = "DELETE"
    token_header: HeaderName | None = None


class CeleryConfig(Spec):
    task: Annotated[Text, Field(min_length=1)]
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    broker: Annotated[Text, AfterValidator(_without_password)] | None = None
    backend: Annotated[Text, AfterValidator(_without_password)] | None = None
    queue: Text | None = None
    exchange: Text | None = None
    routing_key: Text | None = None
    priority: Annotated[int, Field(ge=0, le=255), FromText] | None = None
    headers: dict[str, Any] = {}
    countdown: Duration | None = None
    expires: PositiveDuration | None = None
    time_limit: PositiveDuration | None = None
    soft_time_limit: PositiveDuration | None = None
    follow: bool | None = None  # Unset, it is followed if it goes through a project's own app.
    terminate: bool = False
    outputs: Annotated[list[Name], OneOrMany] = []  # If given, the needs whose outputs are passed to the task.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.soft_time_limit and self.time_limit and self.soft_time_limit > self.time_limit:
            raise InvalidInput("this cannot be longer than time_limit", "soft_time_limit")
        if self.countdown and self.expires and self.expires <= self.countdown:
            raise InvalidInput("the task would expire before its countdown ends", "expires")
        if self.follow and self.backend and (problem := why_unfollowable(self.backend)):
            raise InvalidInput(problem, "backend")
        return self


# The connectors that ship with schedapp: what their `config` holds, and the secrets that they take.
_SHIPPED: dict[tuple[str, int], tuple[type[Spec], list[str]]] = {
    ("http_job", 0): (HttpJobConfig, ["token"]),
    ("celery", 0): (CeleryConfig, ["broker", "backend"]),
}


class ConnectorSpec(Spec):
    type: Name
    version: Annotated[int, Field(ge=0), FromText] = 0
    config: Annotated[dict[str, Any], IsJson] = {}
    secrets: dict[VariableName, VariableName] = {}  # The connector's keyword, and the variable that holds its value.
    poll_every: PositiveDuration = 3
    task: Function | None = None  # Deploy sets this for a task written in Python.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.type, self.version) not in _SHIPPED:
            return self
        config, keywords = _SHIPPED[self.type, self.version]
        checked = config.parse(self.config, "config").written()
        self.config.clear()  # The connector reads plain data, so it gets what was checked: `follow: "no"` as false.
        self.config.update(checked)
        for keyword in self.secrets.keys() - keywords:
            raise InvalidInput(f"the {self.type} connector takes only {' and '.join(keywords)}", "secrets", keyword)
        if checked.get("follow") and self.has_address("broker") and not self.has_address("backend"):
            raise InvalidInput("give the backend's address here or under secrets", "config", "backend")
        return self

    def has_address(self, key: Literal["broker", "backend"]) -> bool:
        return key in self.config or key in self.secrets

    @property
    def is_celery(self) -> bool:
        return (self.type, self.version) == ("celery", 0)

    @property
    def uses_project_app(self) -> bool:
        """Whether this is a Celery task that is sent through a Django project's own Celery app."""
        return self.is_celery and not self.has_address("broker")


class ApprovalSpec(Spec):
    role: Annotated[Literal["operator", "editor", "admin"], AnyCase] = "operator"
    message: Annotated[Text, Field(max_length=500)] = ""


def _approval(value: object) -> object:
    if str(value).lower() == "true":
        return {}
    if isinstance(value, dict | ApprovalSpec):
        return value
    return {"role": value}


Approval = Annotated[
    ApprovalSpec,
    BeforeValidator(_approval, json_schema_input_type=ApprovalSpec | Literal[True, "operator", "editor", "admin"]),
]


class Answer(Spec):
    """What somebody says to an approval."""

    note: Annotated[Text, Field(max_length=500)] = ""
    step: Name | None = Field(None, description="Needed if several steps wait.")
    attempt: int | None = Field(
        None, ge=0, lt=2**63, description="Answer only if the attempt with this id still waits."
    )


class WaitForSpec(Spec):
    job: Name
    step: Name | None = None
    offset: Duration = 0
