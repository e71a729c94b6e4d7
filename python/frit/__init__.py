"""A fusion compiler for tensor programs: put `@frit.jit` on a function of NumPy arrays."""

import importlib as _importlib
import sys as _sys
import typing as _typing

# To type checkers, `import name as name` marks a name as exported.
from math import e as e, inf as inf, nan as nan, pi as pi

from frit import _array_methods, _core, _report_methods, random as random
from frit._array import Array as Array
from frit._base import dtypes as _dtypes, gpu_libraries as _gpu_libraries, runtime as _runtime
from frit._base.dtypes import (
    can_cast as can_cast,
    finfo as finfo,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    iinfo as iinfo,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    isdtype as isdtype,
    result_type as result_type,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from frit._base.runtime import (
    cache_info as cache_info,
    get_num_threads as get_num_threads,
    set_num_threads as set_num_threads,
    synchronize as synchronize,
)
from frit._base.types import DType as _DType
from frit._calls.dispatch import clear_caches as clear_caches
from frit._control import cond as cond, scan as scan, while_loop as while_loop
from frit._core import Schedule as Schedule
from frit._custom_vjp import custom_vjp as custom_vjp
from frit._errors import (
    AxisError as AxisError,
    DeviceError as DeviceError,
    Error as Error,
    ScheduleError as ScheduleError,
    ShapeError as ShapeError,
    TraceError as TraceError,
    UnsupportedError as UnsupportedError,
)
from frit._gradients import (
    grad as grad,
    stop_gradient as stop_gradient,
    value_and_grad as value_and_grad,
    vjp as vjp,
)
from frit._interop import (
    absent_names as _absent_names,
    array_api as _array_api,
    einops_backend as _einops_backend,
)
from frit._jacobians import hessian as hessian, jacobian as jacobian, jvp as jvp
from frit._jit import old_pickles as _old_pickles
from frit._jit.composite import load_composite as load_composite
from frit._jit.jitted import jit as jit
from frit._jit.schedule_options import Tuning as Tuning
from frit._ops.arranging import repeat as repeat
from frit._ops.contractions import (
    einsum as einsum,
    matmul as matmul,
    tensordot as tensordot,
    vecdot as vecdot,
)
from frit._ops.conversion import asarray as asarray, astype as astype, from_dlpack as from_dlpack
from frit._ops.convolution import (
    avg_pool as avg_pool,
    conv as conv,
    conv_transpose as conv_transpose,
    max_pool as max_pool,
)
from frit._ops.creation import (
    arange as arange,
    empty as empty,
    empty_like as empty_like,
    eye as eye,
    full as full,
    full_like as full_like,
    linspace as linspace,
    meshgrid as meshgrid,
    ones as ones,
    ones_like as ones_like,
    tril as tril,
    triu as triu,
    zeros as zeros,
    zeros_like as zeros_like,
)
from frit._ops.elementwise import (
    abs as abs,
    acos as acos,
    acosh as acosh,
    add as add,
    asin as asin,
    asinh as asinh,
    atan as atan,
    atan2 as atan2,
    atanh as atanh,
    bitwise_and as bitwise_and,
    bitwise_invert as bitwise_invert,
    bitwise_left_shift as bitwise_left_shift,
    bitwise_or as bitwise_or,
    bitwise_right_shift as bitwise_right_shift,
    bitwise_xor as bitwise_xor,
    ceil as ceil,
    clip as clip,
    conj as conj,
    copysign as copysign,
    cos as cos,
    cosh as cosh,
    divide as divide,
    equal as equal,
    exp as exp,
    expm1 as expm1,
    floor as floor,
    floor_divide as floor_divide,
    greater as greater,
    greater_equal as greater_equal,
    hypot as hypot,
    isfinite as isfinite,
    isinf as isinf,
    isnan as isnan,
    less as less,
    less_equal as less_equal,
    log as log,
    log1p as log1p,
    log2 as log2,
    log10 as log10,
    logaddexp as logaddexp,
    logical_and as logical_and,
    logical_not as logical_not,
    logical_or as logical_or,
    logical_xor as logical_xor,
    maximum as maximum,
    minimum as minimum,
    multiply as multiply,
    negative as negative,
    nextafter as nextafter,
    not_equal as not_equal,
    positive as positive,
    pow as pow,
    real as real,
    reciprocal as reciprocal,
    remainder as remainder,
    round as round,
    sign as sign,
    signbit as signbit,
    sin as sin,
    sinh as sinh,
    sqrt as sqrt,
    square as square,
    subtract as subtract,
    tan as tan,
    tanh as tanh,
    trunc as trunc,
    where as where,
)
from frit._ops.gathering import take as take, take_along_axis as take_along_axis
from frit._ops.joining import concat as concat, pad as pad, roll as roll, stack as stack, tile as tile
from frit._ops.nn import (
    attention as attention,
    dropout as dropout,
    erf as erf,
    gelu as gelu,
    layer_norm as layer_norm,
    log_softmax as log_softmax,
    one_hot as one_hot,
    relu as relu,
    rms_norm as rms_norm,
    rsqrt as rsqrt,
    sigmoid as sigmoid,
    silu as silu,
    softmax as softmax,
)
from frit._ops.reductions import (
    all as all,
    any as any,
    argmax as argmax,
    argmin as argmin,
    logsumexp as logsumexp,
    max as max,
    mean as mean,
    min as min,
    prod as prod,
    std as std,
    sum as sum,
    var as var,
)
from frit._ops.scans import cumulative_prod as cumulative_prod, cumulative_sum as cumulative_sum
from frit._ops.statistics import count_nonzero as count_nonzero
from frit._ops.stencils import diff as diff
from frit._ops.views import (
    broadcast_arrays as broadcast_arrays,
    broadcast_to as broadcast_to,
    expand_dims as expand_dims,
    flip as flip,
    matrix_transpose as matrix_transpose,
    moveaxis as moveaxis,
    permute_dims as permute_dims,
    reshape as reshape,
    squeeze as squeeze,
    unstack as unstack,
)
from frit._vmap import vmap as vmap

__version__ = _core.version
__array_api_version__ = _array_api.VERSION
__array_namespace_info__ = _array_api.Info
newaxis = None
bool = _dtypes.bool_
bfloat16: _DType  # `__getattr__` loads it on first use.

_array_methods.install(_sys.modules[__name__])
_old_pickles.install(_sys.modules[__name__])
_report_methods.install()
_runtime.add_wheel_folders()
_gpu_libraries.install()
_einops_backend.register()


def __dir__() -> list[str]:
    return sorted({*globals(), "bfloat16"})


# Type checkers would take these two to mean that frit exports nothing, and has every attribute.
if _typing.TYPE_CHECKING:
    from frit import mindspore as mindspore
else:
    __all__ = [name for name in __dir__() if not name.startswith("_")]

    def __getattr__(name):
        if name == "bfloat16":
            return globals().setdefault(name, _dtypes.bfloat16())
        if name == "mindspore":  # Not in `__all__`, where it would hide the real MindSpore.
            return _importlib.import_module("frit.mindspore")
        raise _absent_names.error_for(name)
