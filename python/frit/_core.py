"""A placeholder for the native module of this name, which Python prefers wherever it is built.

It also makes that module known to tools that read only Python source, such as import-linter.
"""

raise ImportError(
    "frit's native module is not built for this Python; run `make build`, or install frit with pip"
)
