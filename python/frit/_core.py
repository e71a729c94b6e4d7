"""Stands for the native module of this name, which Python imports instead wherever it is built.

import-linter sees only .py files. Without this one it would read `from frit import _core` as `import frit`.
"""

raise ImportError(
    "frit's native module is not built for this Python; run `make build`, or install frit with pip"
)
