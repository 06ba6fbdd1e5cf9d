"""The countries whose public holidays can be picked from a list."""

import re
from functools import cache

from schedapp.web.editor.definition_form import Option

# The days that all four share leave out Easter Monday and the August holiday, so the country alone is not offered.
_UNITED_KINGDOM = {"ENG": "England", "NIR": "Northern Ireland", "SCT": "Scotland", "WLS": "Wales"}


@cache
def countries() -> list[Option]:
    from holidays.registry import COUNTRIES

    found = [
        Option(code, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)) for name, code, *_ in COUNTRIES.values() if code != "GB"
    ]
    found += [Option(f"GB-{code}", f"United Kingdom: {name}") for code, name in _UNITED_KINGDOM.items()]
    return [Option("", "None"), *sorted(found, key=lambda option: option.label)]
