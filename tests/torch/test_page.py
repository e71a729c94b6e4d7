"""The samples of the backend's page run."""

import pathlib
import re

PAGE = pathlib.Path(__file__).resolve().parents[2] / "docs" / "pytorch.md"


def test_the_samples(capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)), {})
    assert re.search(r"frit's programs +[1-9]", capsys.readouterr().out)
