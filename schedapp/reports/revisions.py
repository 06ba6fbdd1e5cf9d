"""Definitions as YAML, and what changed between two revisions."""

from difflib import unified_diff
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from schedapp.models import JobRevision
from schedapp.reports.redact import hidden


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Representer.add_representer(str, _Representer.represent_text)


def as_yaml(data: Any, reveal: bool = True) -> str:
    """Without `reveal`, as roles below editor may read it."""
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 10_000
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data if reveal else hidden(data), text)
    return text.getvalue()


def revision_diff(before: JobRevision, after: JobRevision, reveal: bool) -> list[str]:
    """The lines of a unified diff, without its file names."""
    old, new = (as_yaml(revision.definition, reveal).splitlines() for revision in (before, after))
    return list(unified_diff(old, new, lineterm=""))[2:]
