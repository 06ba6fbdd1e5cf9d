"""Where a deployed file or folder is, in terms that hold in every checkout of its repository."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Self

from pydantic import Field

from schedapp.sdk.git import checkout_of, git_folders
from schedapp.spec.base import Spec, Text

_Part = Annotated[Text, Field(max_length=5000)]
_REMOTE = re.compile(r'^\s*\[remote "(.*)"\][^[]*?^\s*url\s*=\s*"?(.*?)"?\s*$', re.MULTILINE)
# The scheme, credentials and host; what Azure and Bitbucket put in only some of their addresses; the ending.
_NOT_ITS_NAME = re.compile(r"^([\w+]+://(.*@)?[^/]*|[^/]*:)/*(v3/|scm/)?|/_git(?=/)|(/?\.git)?/*([?#].*)?$")


class FileOrigin(Spec):
    location: _Part = Field(description="Its absolute path, after `HOST:` if it is not on the server's machine.")
    remotes: list[_Part] = Field([], max_length=100, description="Its git repository's, as `team/billing`; main first.")
    path: _Part = Field("", description="Its path within that repository.")

    @classmethod
    def of(cls, path: Path, host: str = "") -> Self:
        path = Path(os.path.abspath(path))  # noqa: PTH100 (a link such as releases/current must stay one)
        location = f"{host}:{path}" if host else str(path)
        if (root := checkout_of(path)) and (remotes := _remotes(root)):
            return cls.parse({"location": location, "remotes": remotes, "path": path.relative_to(root).as_posix()})
        return cls.parse({"location": location})

    def __truediv__(self, name: str) -> Self:
        inner = {"location": self.location, **({"path": self.path} if self.remotes else {})}
        return self.model_copy(update={key: str(PurePosixPath(folder, name)) for key, folder in inner.items()})

    def __str__(self) -> str:
        return f"{self.remotes[0]}:{self.path}" if self.remotes else self.location

    def is_same(self, other: Self) -> bool:
        # A fork shares a remote, so only checkouts that share none are known to be of different repositories.
        is_other_repository = self.remotes and other.remotes and set(self.remotes).isdisjoint(other.remotes)
        return str(self) == str(other) or (self.location == other.location and not is_other_repository)


def _remotes(checkout: Path) -> list[str]:
    try:
        addresses = dict(_REMOTE.findall((git_folders(checkout)[1] / "config").read_text(errors="replace")))
    except (OSError, ValueError):
        return []
    ordered = sorted(addresses, key=lambda remote: remote != "origin")
    return [_NOT_ITS_NAME.sub("", addresses[remote]).strip("/").lower() for remote in ordered[:100]]
