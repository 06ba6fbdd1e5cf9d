"""The countries and markets whose holidays can be picked from a list."""

import re
from functools import cache
from operator import itemgetter

# `GB` alone is not offered: it has only the days that all four share, which omit Easter Monday and the August holiday.
_UNITED_KINGDOM = {"ENG": "England", "NIR": "Northern Ireland", "SCT": "Scotland", "WLS": "Wales"}


@cache
def countries() -> dict[str, str]:
    from holidays.registry import COUNTRIES, FINANCIAL

    names = {code: _spaced(name) for name, code, *_ in COUNTRIES.values() if code != "GB"}
    names |= {f"GB-{code}": f"United Kingdom: {name}" for code, name in _UNITED_KINGDOM.items()}
    markets = {code: f"Market: {_spaced(name)}" for name, code, *_ in FINANCIAL.values()}
    return {"": "None"} | dict(sorted(names.items(), key=itemgetter(1)) + sorted(markets.items(), key=itemgetter(1)))


def _spaced(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", class_name)
