"""The methods of the native `Report` that are written in Python. They load the HTML writer on first use."""

from frit import _core


def _to_html(report: _core.Report) -> str:
    """The report as one self-contained HTML page."""
    from frit import _html

    return _html.page(report)


def _repr_html(report: _core.Report) -> str:
    from frit import _html

    return _html.for_notebook(report)


def install() -> None:
    for name, method in (("to_html", _to_html), ("_repr_html_", _repr_html)):
        setattr(_core.Report, name, method)
