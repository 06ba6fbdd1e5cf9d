"""A secret's value as people hand it over."""


def as_pasted(text: str) -> str:
    """One line loses the newline that `echo` or an editor added. Several, as in a private key, keep theirs."""
    text = text.replace("\r\n", "\n")
    return text if "\n" in text.strip("\n") else text.strip("\n")
