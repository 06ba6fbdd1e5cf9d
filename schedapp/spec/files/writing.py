"""Plain data as YAML that `Document`, and any other reader, reads back unchanged."""

from typing import Any

import yaml

from schedapp.spec.files.yaml_values import FLOAT, INTEGER


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # The library quotes what YAML 1.1 would misread; these are numbers in 1.2.
        style = "|" if "\n" in data else "'" if INTEGER.fullmatch(data) or FLOAT.fullmatch(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
