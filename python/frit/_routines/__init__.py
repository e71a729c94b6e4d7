"""Routines: nests of the user's loops over scalars and small arrays, each compiled into one native kernel.

The recorder writes a routine as it follows the loop. Each call then picks a *variant*: the routine's code for
the integers and layouts at hand, less the checks that those make needless. docs/architecture.md has the
design.
"""
