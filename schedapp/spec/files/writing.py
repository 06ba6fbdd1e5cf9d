"""Plain data as YAML that `Document`, and any other reader, reads back unchanged."""

from typing import Any

import yaml

from schedapp.spec.values import NUMBER


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if "\n" in data:
            style = "|"
        elif NUMBER.fullmatch(data):  # The library quotes only what YAML 1.1 takes for a number.
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
