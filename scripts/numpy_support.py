"""Prints docs/numpy.md, from the tables that frit dispatches on."""

import inspect
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

import frit
from frit._interop import absent_names, numpy_table
from frit._ops import formulas, joining, mask_selection, scans, scattering

#: Names that only some of the supported NumPy releases have, so that the page is the same under each.
UNSTEADY = {"cumulative_prod", "cumulative_sum", "unstack"}
NEED_ELEMENTS = {"item", "tolist"}
#: What people look for first among the functions that frit may lack.
OFTEN_ASKED = """
argpartition argsort argwhere block cbrt corrcoef cov delete digitize extract fft.fft
flatnonzero gcd histogram insert interp isin ldexp linalg.cholesky linalg.det linalg.eigh linalg.inv
linalg.lstsq linalg.solve linalg.svd median modf nanmedian nonzero partition percentile polyfit
putmask quantile searchsorted sort unique
"""


def name_of(function: Any) -> str:
    prefix = getattr(function, "__module__", "numpy").removeprefix("numpy").removeprefix(".")
    return f"{prefix}.{function.__name__}" if prefix.startswith("l") else str(function.__name__)


def listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(set(names))) + ".", 120)


def is_supported(name: str) -> bool:
    function: Any = np
    for part in name.split("."):
        function = getattr(function, part)
    return function in numpy_table.FUNCTIONS or function in numpy_table.UFUNCS


def page() -> str:
    members = (
        name
        for name, _ in inspect.getmembers(frit.Array)
        if not name.startswith("_") and name not in NEED_ELEMENTS
    )
    sections = {
        "## Functions": listed({*map(name_of, numpy_table.FUNCTIONS), *UNSTEADY}),
        "Modes of `pad`:": listed(joining.PAD_MODES),
        "## Ufuncs\n\nThe elementwise ones take `dtype=`, `out=` and `where=`, and have `outer`:": listed(
            map(name_of, numpy_table.UFUNCS)
        ),
        "These have `reduce`:": listed(map(name_of, numpy_table.REDUCERS)),
        "These have `accumulate`:": listed(map(name_of, (*scans.COMBINING, *scans.SKIPPING_NAN))),
        "These have `reduceat`, for indices that do not go down:": listed(map(name_of, scans.COMBINING)),
        "All have `at` with slices or a mask, and these also with arrays of integers:": listed(
            map(name_of, scattering.UFUNCS)
        ),
        "From `scipy.special`:": listed(formulas.SCIPY_SPECIAL),
        "## Methods and attributes": listed(members),
        "## On `x[mask]`\n\nWith a traced mask: operators, ufuncs and their `at`, `astype`, and": listed(
            map(name_of, (*mask_selection.ELEMENTWISE, *mask_selection.REDUCTIONS, np.bincount))
        ),
        "## Left to NumPy\n\nAll other functions and ufunc methods, such as:": listed(
            name for name in OFTEN_ASKED.split() if not is_supported(name)
        ),
        "Of the array API standard, `frit` lacks these names:": "\n".join(
            ["| For lack of | Names |", "|---|---|"]
            + [
                f"| {feature} | `{'`, `'.join(names.split())}` |"
                for feature, names in absent_names.BY_FEATURE.items()
            ]
        ),
    }
    introduction = (
        "# NumPy support\n\n"
        "What `@frit.jit` compiles. For a function or an option that frit lacks it calls NumPy between two\n"
        "programs, and `explain` names the line. No gradient passes through such a call.\n"
        "[tracing.md](tracing.md) has the rules.\n"
        "`scripts/numpy_support.py` generates this page."
    )
    return "\n\n".join([introduction, *(f"{lead}\n\n{body}" for lead, body in sections.items())])


if __name__ == "__main__":
    print(page())
