"""Writing results into the pages of docs/."""

from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
_MARKER = "<!-- The benchmark writes everything below this line. -->\n"


def replace_results(page: Path, text: str) -> None:
    """Those that end the page."""
    page.write_text(f"{page.read_text().partition(_MARKER)[0]}{_MARKER}\n{text}")


def replace_section(page: Path, writer: str, text: str) -> None:
    """What lies between the two comments that name the writer."""
    start, end = (f"<!-- {writer} writes {word} here. -->\n" for word in ("from", "to"))
    old = page.read_text()
    page.write_text(f"{old.partition(start)[0]}{start}\n{text}\n{end}{old.partition(end)[2]}")
