"""Plain data as YAML that `Document` reads back unchanged."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Representer.add_representer(str, _Representer.represent_text)


def to_yaml(data: Any) -> str:
    yaml, text = YAML(typ="safe"), StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _Representer, False, 10_000
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, text)
    return text.getvalue()
