"""Guesses whether imported text holds a password, which a definition would store as plain text."""

import re

SECRET_WORD = r"pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pw)(?![a-z])|secret|token|api.?key|access.?key|credential"
USE_A_SECRET = "looks like it holds a password, which would be stored as plain text; move it to a secret"
_PASSWORD = re.compile(
    rf"(?:{SECRET_WORD})\w{{0,30}}(?:=|: )['\"]?[^\s$'\"/]|--(?:password|token|secret) +[^\s$-]"
    r"|://[^\s/:@]{0,200}:[^\s/@$]{1,200}@"
    r"|\b(?:mysql\w{0,9}|mariadb[\w-]{0,9}|sshpass)\b[^|;&]{0,500} (?-i:-p)\s?['\"]?[^\s$'\"-]"
    r"|(?:-u|--user) +['\"]?[^\s:]{1,200}:[^\s$]|\b(?:Bearer|Basic) +[^\s$]{8}",
    re.IGNORECASE,
)


def holds_password(text: str) -> bool:
    return bool(_PASSWORD.search(text))


def is_password(name: str, value: str) -> bool:
    """Judge a variable by its name and its value."""
    is_named_so = re.search(SECRET_WORD, name, re.IGNORECASE) and value and not value.startswith("/")
    return bool(is_named_so) or holds_password(value)
