"""HTML and SVG in which every plain string is escaped."""

import html
from collections.abc import Iterable

_VOID = ("base", "meta")
#: In degrees. Steps of it keep any few successive hues far apart.
_GOLDEN_ANGLE = 137.508


class Markup(str):
    __slots__ = ()


def _escaped(text: str) -> str:
    return (
        text if isinstance(text, Markup) else html.escape(text).encode("ascii", "xmlcharrefreplace").decode()
    )


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(map(_escaped, parts)))


def _attribute(key: str, value: str | float) -> str:
    text = _escaped(str(value if isinstance(value, str) else round(value, 1)))
    return f' {key.rstrip("_").replace("_", "-")}="{text}"'


def tag(element: str, /, *children: str, **attributes: str | float | None) -> Markup:
    """An element. Attributes that are None are left out, `class_` is `class`, and `_` becomes `-`."""
    listed = "".join(_attribute(key, value) for key, value in attributes.items() if value is not None)
    return Markup(f"<{element}{listed}>" + ("" if element in _VOID else f"{joined(children)}</{element}>"))


def colour_of(kernel: int) -> str:
    """A style that sets the hue for page.css."""
    return f"--hue: {(210 + kernel * _GOLDEN_ANGLE) % 360:.0f}"
