"""Pickles name functions and classes by their private modules. This keeps those of frit 0.1 loading."""

import sys
import types

from frit._jit import composite, pickling

#: The modules of frit 0.1 from which a pickle can name only what `frit` exports, such as `asarray`.
_OF_EXPORTS = """
    arranging contractions conversion creation differences elementwise gathering joining nn reductions scans
    scheduling statistics views
"""


def install(namespace: types.ModuleType) -> None:
    """`namespace` is the module `frit`."""
    moved = dict.fromkeys(_OF_EXPORTS.split(), namespace) | {"composite": composite, "pickling": pickling}
    sys.modules.update({f"frit._{name}": module for name, module in moved.items()})
    vars(sys.modules["frit._jit"])["jit"] = namespace.jit
