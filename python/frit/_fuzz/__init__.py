"""Differential testing with random programs. Here is what the reproducers of `frit fuzz` import."""

from frit._fuzz.arrays import laid_out, sample
from frit._fuzz.native_ops import bitcast, erfc, fma
from frit._fuzz.programs.verification import verify_program
from frit._fuzz.setups import Setup
from frit._fuzz.verification import verify

__all__ = ["Setup", "bitcast", "erfc", "fma", "laid_out", "sample", "verify", "verify_program"]
