"""How `jit` learns a function: it runs it once in an interpreter, and records steps that later calls replay.

The interpreter never touches an object from outside the call. It asks the `tape` to read it, and learns only
what the tape has also recorded a check for. So a replay whose checks hold does what the function would do.
docs/architecture.md describes the design.
"""
