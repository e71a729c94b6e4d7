"""Sizes for the simulators, which run a kernel some thousands of times slower than a device does."""

import os

IS_SIMULATED = os.environ.get("FRIT_SIM") == "1"


def reduced(size, simulated):
    """`size`, or under the simulator the other."""
    return simulated if IS_SIMULATED else size
