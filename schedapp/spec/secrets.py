"""A secret's value as people hand it over."""


def as_pasted(text: str) -> str:
    """Drop the newline that `echo` or an editor added to one line. Several lines, as in a private key, keep theirs."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [line for line in text.split("\n") if line.strip()]
    return text if len(lines) > 1 else "".join(lines)
