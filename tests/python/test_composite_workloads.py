"""AKG's stitch, hint and swizzle kernels, against their operators evaluated one at a time in NumPy."""

import json

import numpy as np
import pytest

import frit
from checks import sample
from composite_files import SHARED, evaluate, needs_shared

FILES = [
    path
    for folder in ("stitch", "stitch_extra", "mindtricks", "swizzle")
    for path in sorted((SHARED / folder).glob("*.json"))
    if not path.name.endswith(".hint.json")
]


@needs_shared
@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem[-24:]}")
def test_kernel(path, request):
    contents, hint = json.loads(path.read_text()), path.with_suffix(".hint.json")
    ports = [port for (port,) in contents["input_desc"]]
    if max(np.prod(port["shape"]) for port in ports) > 4e6 and not request.config.getoption("--full-size"):
        pytest.skip("needs --full-size")
    arguments = [(1 + sample(x["shape"], seed=i) / 10).astype(x["data_type"]) for i, x in enumerate(ports)]
    outputs, stored = evaluate(contents, [x.copy() for x in arguments])
    results = frit.load_composite(path, hint=hint if hint.exists() else None)(*arguments)
    for got, want in zip([*results, *arguments], outputs + stored, strict=True):
        if want is None:
            assert got is None
        else:
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=5e-3, strict=True)
