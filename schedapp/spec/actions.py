"""What a step can do, besides running a shell command or a Python function."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from schedapp.spec.base import Duration, IsJson, Name, OneOrMany, Spec, Text, VariableName, matching
from schedapp.spec.problems import InvalidInput

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
HeaderName = Annotated[str, matching(r"[\w!#$%&'*+.^`|~-]+", "a header's name has no spaces or colons")]
HeaderValue = Annotated[Text, matching(r"[^\r\n]*", "a header's value is one line")]


def _web_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if "$" in parts.netloc:
        raise ValueError("the host must be written out; variables can be used in the path and the query")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full address that starts with http:// or https://")
    if parts.username is not None:
        raise ValueError("put credentials in an Authorization header, from a secret, not in the address")
    return url.strip()


class HttpSpec(Spec):
    url: Annotated[Text, AfterValidator(_web_address)]
    # Unset is GET, or POST when there is something to send.
    method: Annotated[Method, BeforeValidator(lambda method: str(method).upper())] | None = None
    headers: dict[HeaderName, HeaderValue] = {}
    body: Text | None = None
    json_body: Annotated[Any, IsJson] = Field(None, alias="json")
    expect_status: Annotated[list[Annotated[int, Field(ge=100, le=599)]], OneOrMany] = []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.body is not None and self.json_body is not None:
            raise InvalidInput("give body or json, not both", "json")
        return self


class ConnectorSpec(Spec):
    type: Name
    version: int = Field(0, ge=0)
    config: Annotated[dict[str, Any], IsJson] = {}
    secrets: dict[VariableName, VariableName] = {}  # The connector's keyword, and the variable that holds its value.


class WaitForSpec(Spec):
    job: Name
    step: Name | None = None
    offset: Duration = 0
