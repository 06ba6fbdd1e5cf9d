"""What a token worker and its server say to each other, as JSON. The server trusts none of what it is sent.

Either side ignores keys that it does not know, so a release may add some. Raise `PROTOCOL` for any other change.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Base64Bytes, BaseModel, Field

from schedapp.runner.reasons import tidy
from schedapp.runner.spool import CHUNK_BYTES

PROTOCOL = 1
PROTOCOL_HEADER = "Schedapp-Protocol"  # On replies too, which tells the server's own from a proxy's.
VERSION_HEADER = "Schedapp-Version"
PATH = "api/v1/worker/"
HOLD_SECONDS = 25  # For which a server holds a request for news. Many proxies give up after 30.
IDLE_BEAT_SECONDS = 30

_Whole = Annotated[int, Field(ge=0, lt=2**62)]
_Line = Annotated[str, AfterValidator(tidy)]
_Claim = tuple[_Whole, _Whole]
_ProcessName = Annotated[str, Field(pattern=r"^[^\x00-\x1f/]{1,200}$")]
Seconds = Annotated[float, Field(ge=-1e10, le=1e10)]


def call_in(path: str) -> str:
    """Return the name of the worker's call that this path is for, whatever it is mounted under; or else nothing."""
    _, found, call = path.rpartition(f"/{PATH}")
    return call if found else ""


class Caller(BaseModel):
    """The process that is calling. Its name is its worker's, then `@`."""

    name: _ProcessName
    host: _Line
    pid: Annotated[int, Field(ge=0, lt=2**31)]
    queues: list[str]
    slots: Annotated[int, Field(ge=1, le=256)]
    interruptible: bool
    request: _Whole  # Higher in each request than in the last.


class Chunk(BaseModel):
    claim: _Claim
    position: Annotated[int, Field(ge=0, lt=2**50)]
    line: Annotated[int, Field(ge=0, lt=2**50)]
    stream: Literal["stdout", "stderr"]
    at: Seconds
    data: Annotated[Base64Bytes, Field(max_length=CHUNK_BYTES * 4 // 3 + 4)]


class Call(BaseModel):
    caller: Caller


class Exchange(Call):
    """A `Report`. Its times are by the worker's clock, and count only by how long before `clock` they are."""

    clock: Seconds
    running: Annotated[list[_Claim], Field(max_length=10_000)]
    give_up_after: Annotated[float, Field(ge=20, le=1e9)] | None
    one_by_one: bool = False
    free: Annotated[int, Field(ge=0, le=256)] = 0
    logs: list[Chunk] = []
    notes: list[tuple[_Claim, _Line]] = []
    outcomes: list[tuple[_Claim, dict[str, Any]]] = []  # Checked one by one, so that a bad one holds up no other.


class Spool(BaseModel):
    worker: _ProcessName
    claims: list[_Claim]
    was_killed: bool


class Reconcile(Call):
    held: list[_Claim] | None
    orphans: list[Spool]
