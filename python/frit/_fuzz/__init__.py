"""Differential testing with random programs: the command `frit fuzz`, and what its reproducers import."""

from frit._fuzz.arrays import laid_out, sample
from frit._fuzz.command import add_arguments, run
from frit._fuzz.native_ops import bitcast, erfc, fma
from frit._fuzz.setups import Setup
from frit._fuzz.verification import verify

__all__ = ["Setup", "add_arguments", "bitcast", "erfc", "fma", "laid_out", "run", "sample", "verify"]
