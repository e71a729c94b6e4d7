"""The other tests are only as strict as `check`."""

import numpy as np
import pytest
from numpy import float32 as f32, float64 as f64

from checks import F16, F32, check, summed, within_roundings, within_ulps

WRONG = {
    "dtype": (f64([1]), f32([1])),
    "shape": (f32([1]), f32(1)),
    "count": ([f32(1)], [f32(1), f32(1)]),
    "last bit": (f32([1, 1 + 2**-23]), f32([1, 1])),
    "sign of zero": (f32(0), f32(-0.0)),
    "NaN for a number": (f32(np.nan), within_ulps(f64(1), F32, 2)),
    "a number for NaN": (f32(1), within_ulps(f64(np.nan), F32, 2)),
    "a number for infinity": (f32(1), within_roundings(f64(np.inf), f64(np.inf), F32)),
    "three ulps": (f32(1 + 3 * 2**-23), within_ulps(f64(1), F32, 2)),
    "two ulps of float16": (np.float16(1 + 2**-9), within_ulps(f64(1), F16, 4)),
    "one term of many": (f32(99_999), summed(np.ones(100_000, F32))),
}


@pytest.mark.parametrize("fault", WRONG)
def test_check_refuses(fault):
    with pytest.raises(AssertionError):
        check(*WRONG[fault])
