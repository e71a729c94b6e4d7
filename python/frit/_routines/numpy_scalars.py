"""NumPy's arithmetic on single elements. frit's ops trace it once for each set of dtypes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from frit import _core
from frit._base import dtypes
from frit._base.types import DType
from frit._interop import numpy_calls
from frit._ops import elementwise
from frit._routines.ir import BOOL, DOUBLE, INDEX, Value
from frit._routines.values import Builder, Kind, Scalar
from frit._routines.writer import Unsupported, Writer
from frit._tracing import operands, trace
from frit._tracing.tracers import Role, Tracer

_NAMES = _core.op_names()
ELEMENTWISE_OPS = frozenset(_NAMES[_NAMES.index("copy") : _NAMES.index("erfc") + 1])
_COMPARISONS = "equal not_equal less less_equal greater greater_equal"
#: In these a Python int keeps its value beside a narrow integer.
_EXACT_FOR_INTS = frozenset(
    {
        *(getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge", "truediv")),
        *(getattr(module, name) for module in (np, elementwise) for name in f"{_COMPARISONS} divide".split()),
    }
)
_POWERS = frozenset({operator.pow, np.power, elementwise.pow})
_SELECTING = frozenset({np.where, elementwise.where})


class Template(NamedTuple):
    """A graph of single elements."""

    nodes: list[_core.Node]
    outputs: list[int]

    @staticmethod
    def of(build: Callable[..., Sequence[_core.Value]], inputs: Sequence[DType]) -> Template:
        """The results of `build`, and after them the flags of the errors that it may raise."""
        tracing = trace.Trace(None)
        graph = tracing.graph
        given = [graph.strided_input("", dtype, (), ()) for dtype in inputs]
        for result in (*trace.run_in(tracing, lambda: build(*given)), *(flag for flag, _ in tracing.checks)):
            graph.output(result)
        simple = _core.primitives_of(graph)
        return Template(_core.nodes_of(simple), _core.outputs_of(simple))

    def inlined(self, w: Writer, inputs: Sequence[Value]) -> list[Value]:
        values: list[Value] = []
        for node in self.nodes:
            if node.op == "input" and node.ints[0] < len(inputs):
                values.append(inputs[node.ints[0]])
            elif node.op == "constant" and node.size == 1:
                values.append(w.constant(Kind(node.dtype).read(node.scalar_bits).item(), node.dtype))
            elif node.op in ELEMENTWISE_OPS and node.size == 1:
                values.append(w.apply(node.op, node.dtype, *(values[i] for i in node.operands)))
            else:
                raise Unsupported(f"it needs the op {node.op}")
        return [values[i] for i in self.outputs]


class _Operand(NamedTuple):
    dtype: DType
    is_array: bool


@functools.lru_cache(maxsize=1024)
def _template(
    function: Any, args: tuple[Any, ...], kwargs: tuple[tuple[str, Any], ...], _key: str
) -> Template:
    """`_key` tells apart constants that compare equal, such as 2 and 2.0."""

    def build(*inputs: _core.Value) -> list[_core.Value]:
        rest = iter(inputs)
        given = (
            Tracer(next(rest), Role.TEMPORARY if x.is_array else Role.SCALAR) if type(x) is _Operand else x
            for x in args
        )
        result = numpy_calls.on_traced(function, tuple(given), dict(kwargs))
        if not isinstance(result, Tracer) or result.shape:
            raise TypeError("the result is no single number")
        return [operands.value("jit", result)]

    return Template.of(build, [x.dtype for x in args if type(x) is _Operand])


def fitted(w: Builder, x: Scalar, dtype: DType) -> Value:
    """The number in the dtype. Where NumPy may refuse it, the run gives up, and leaves the error to NumPy."""
    source = x.kind.dtype
    if dtype in dtypes.INTEGERS and not np.can_cast(source, dtype):
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        if source in dtypes.FLOATS:
            wide = w.cast(x.value, DOUBLE)
            above = w.apply("less", BOOL, w.constant(least - 1.0, DOUBLE), wide)
            w.fail_if(w.negated(w.both(above, w.apply("less", BOOL, wide, w.constant(most + 1.0, DOUBLE)))))
        elif x.kind.is_python or dtype in dtypes.SIGNED:
            least = max(least, 0) if source == dtypes.uint64 else least
            w.fail_if(w.outside(w.cast(x.value, INDEX), least, min(most, 2**63 - 1)))
    return w.converted(x, dtype)


def _strong(w: Builder, function: Any, args: Sequence[Any], dtype: Any) -> list[Any]:
    """The operands, with each of Python's numbers in the dtype that the others give it."""
    kinds = [x.kind for x in args[function in _SELECTING :] if type(x) is Scalar]
    common = dtypes.promote(kind.promoted for kind in kinds)
    if function in _EXACT_FOR_INTS and common not in dtypes.FLOATS:
        common = INDEX
    if function is np.float_power or (dtype is not None and np.dtype(dtype) in dtypes.FLOATS):
        common = DOUBLE if dtype is None else np.dtype(dtype)

    def strong(place: int, x: Any) -> Any:
        if type(x) is not Scalar or not x.kind.is_python or (function in _SELECTING and not place):
            return x
        if function in _POWERS and place and x.value.known is not None:
            return x.value.known  # Some exponents have code of their own.
        if x.value.op in ("checked", "apply") and x.value.is_index:
            # NumPy refuses an int beyond 64 bits, so all of this one's count.
            x = Scalar(x.kind, w.pure("stop", INDEX, x.value), x.casts)
        return x if x.kind.dtype == BOOL else Scalar(Kind(common), fitted(w, x, common))

    return [strong(*each) for each in enumerate(args)]


def call(
    w: Builder, function: Any, args: Sequence[Any], kwargs: dict[str, Any], is_array: Sequence[bool]
) -> Scalar:
    """An elementwise function of scalars and constants. Those that stand for an array's element say so."""
    args = _strong(w, function, args, kwargs.get("dtype"))
    pairs = zip(args, is_array, strict=True)
    described = tuple(_Operand(x.kind.dtype, flag) if type(x) is Scalar else x for x, flag in pairs)
    try:
        constants = repr([x for x in (*described, *kwargs.values()) if type(x) is not _Operand])
        template = _template(function, described, tuple(kwargs.items()), constants)
    except (TypeError, ValueError, OverflowError) as error:
        raise Unsupported(str(error).partition("\n")[0].partition("; ")[0]) from None
    result, *flags = template.inlined(w, [x.value for x in args if type(x) is Scalar])
    for flag in flags:
        w.fail_if(flag)
    assert result.dtype is not None
    return Scalar(Kind(result.dtype), result)
