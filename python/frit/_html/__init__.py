"""A report as one HTML page, with no script and nothing to fetch."""

import importlib.resources

from frit import _core
from frit._html import drawing
from frit._html.markup import Markup, colour_of, joined, tag

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def _in_units(count: int) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def _listed(items: list[str]) -> Markup:
    return tag("ul", *(tag("li", item) for item in items)) if items else Markup()


def _folded(heading: str, text: str, *, is_open: bool) -> Markup:
    return tag("details", tag("summary", heading), tag("pre", text), open="" if is_open else None)


def _kernel(number: int, kernel: _core.KernelReport) -> Markup:
    traffic = f"reads {_in_units(kernel.bytes_read)}, writes {_in_units(kernel.bytes_written)}"
    return tag(
        "section",
        tag("h2", f"Kernel {number} ", tag("small", traffic)),
        tag("p", ", ".join(dict.fromkeys(kernel.ops)) or "a constant"),
        tag("p", f"Runs as {kernel.library}") if kernel.library else "",
        tag("h3", "Why it is cut from earlier kernels") if kernel.cuts else "",
        _listed(kernel.cuts),
        tag("h3", "How it was scheduled") if kernel.notes or kernel.tiles else "",
        _listed([*kernel.notes, *kernel.tiles]),
        _folded("Schedule", str(kernel.schedule), is_open=True),
        _folded("Stages", kernel.stages, is_open=False),
        _folded("Source", kernel.source, is_open=False),
        id=f"kernel-{number}",
        style=colour_of(number),
    )


def _page(report: _core.Report, title: str, base: str | None) -> str:
    kernels = report.kernels
    summary = (
        f"{len(kernels)} kernel{'s' * (len(kernels) != 1)} for {report.target}, "
        f"{_in_units(report.temporary_bytes)} of temporaries"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("base", href=base) if base else "",
        tag("title", title),
        tag("style", Markup(importlib.resources.files(__name__).joinpath("page.css").read_text())),
    )
    links = (tag("a", f"kernel {i}", href=f"#kernel-{i}", style=colour_of(i)) for i in range(len(kernels)))
    body = tag(
        "body",
        tag("header", tag("h1", title), tag("p", summary), _listed(report.notes), tag("nav", *links)),
        tag("main", drawing.figure(report), tag("div", joined(map(_kernel, range(len(kernels)), kernels)))),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def page(report: _core.Report, title: str = "frit report") -> str:
    """The whole page, in ASCII so that it reads the same under any encoding."""
    return _page(report, title, None)


def for_notebook(report: _core.Report) -> str:
    """The page inside an iframe, which keeps its styles apart from the notebook's."""
    inner = _page(report, "frit report", "about:srcdoc")  # Or its links would lead to the notebook's address.
    style = "width: 100%; height: 640px; border: 1px solid #8884; resize: vertical"
    return tag("iframe", srcdoc=inner, sandbox="", title="frit report", style=style)
