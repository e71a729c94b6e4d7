"""Formatting the commands' output: counts, durations, errors and tables."""

from frit._base.escaping import printable


def count(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number} {noun}{ending}"


def duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.2f} ms" if seconds < 1 else f"{seconds:.2f} s"


def error(cause: Exception) -> str:
    """The error's message, without the line of Python that it points at, which here is frit's own."""
    if isinstance(cause, OSError) and cause.strerror and cause.filename is not None:
        return printable(f"{cause.filename}: {cause.strerror}")
    lines = str(cause).partition("\n  at ")[0].splitlines() or [type(cause).__name__]
    return "\n".join(map(printable, lines))


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
