"""Shortens text in a job's process, which cannot mask. It uses only the standard library."""

# Masking hides the start of a secret that stands right before this, so a cut leaves no part of one to read.
CUT_MARK = "…[cut]"


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + CUT_MARK
