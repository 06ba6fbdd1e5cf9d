"""The countries whose public holidays can be picked from a list."""

import re
from functools import cache

# The days that all four share leave out Easter Monday and the August holiday, so the country alone is not offered.
_UNITED_KINGDOM = {"ENG": "England", "NIR": "Northern Ireland", "SCT": "Scotland", "WLS": "Wales"}


@cache
def countries() -> dict[str, str]:
    from holidays.registry import COUNTRIES

    names = {code: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name, code, *_ in COUNTRIES.values() if code != "GB"}
    names |= {f"GB-{code}": f"United Kingdom: {name}" for code, name in _UNITED_KINGDOM.items()}
    return {"": "None"} | dict(sorted(names.items(), key=lambda item: item[1]))
