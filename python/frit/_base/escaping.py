"""Making names from files and paths safe to print."""


def printable(text: str) -> str:
    """With escapes for whatever would steer a terminal or cannot be encoded."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
