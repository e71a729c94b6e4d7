"""What every other layer stands on: dtypes, memory, nested containers and checks of arguments.

Nothing here knows of `Array` or of tracing.
"""
