"""The native module, built from python/src. Its ops are those of frit/ops.h: they do not promote dtypes."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final, Literal, TypeAlias, final, overload

import numpy as np

from frit._base.types import DType, NumpyArray, Shape

_Ints: TypeAlias = Sequence[int]

version: str

@final
class Length(int):
    """An extent that varies between calls. See frit._base.lengths. Only type checkers take it for an int."""

    sample: Final[int]
    #: The same for equal expressions.
    identity: Final[int]
    symbols: Final[Symbols]
    def __add__(self, other: Any, /) -> Any: ...
    def __radd__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __rsub__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __rmul__(self, other: Any, /) -> Any: ...
    def __floordiv__(self, other: Any, /) -> Any: ...
    def __rfloordiv__(self, other: Any, /) -> Any: ...
    def __mod__(self, other: Any, /) -> Any: ...
    def __rmod__(self, other: Any, /) -> Any: ...
    def __divmod__(self, other: Any, /) -> Any: ...
    def __rdivmod__(self, other: Any, /) -> Any: ...
    def __truediv__(self, other: Any, /) -> Any: ...
    def __rtruediv__(self, other: Any, /) -> Any: ...
    def __pow__(self, other: Any, /) -> Any: ...  # type: ignore[override]
    def __rpow__(self, other: Any, /) -> Any: ...  # type: ignore[override]
    def __lshift__(self, other: Any, /) -> Any: ...
    def __rlshift__(self, other: Any, /) -> Any: ...
    def __rshift__(self, other: Any, /) -> Any: ...
    def __rrshift__(self, other: Any, /) -> Any: ...
    def __and__(self, other: Any, /) -> Any: ...
    def __rand__(self, other: Any, /) -> Any: ...
    def __or__(self, other: Any, /) -> Any: ...
    def __ror__(self, other: Any, /) -> Any: ...
    def __xor__(self, other: Any, /) -> Any: ...
    def __rxor__(self, other: Any, /) -> Any: ...
    def bit_length(self) -> int: ...
    def __neg__(self) -> int: ...
    def __pos__(self) -> int: ...
    def __abs__(self) -> int: ...
    def __bool__(self) -> bool: ...
    def __index__(self) -> int: ...
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...

@final
class Formula:
    def __call__(self, lengths: _Ints, /) -> list[int] | None:
        """Its numbers, from the value of each symbol. None if a guard fails."""

@final
class Symbols:
    """The lengths that each call of one trace supplies. length/symbols.h explains them."""

    samples: Final[list[int]]
    num_pins: Final[int]
    def __init__(self) -> None: ...
    def add(self, sample: int, /) -> int: ...
    def formula(self, lengths: _Ints, after: int, until: int, /) -> Formula:
        """Computes `lengths`, and checks the guards whose last symbol is in `range(after, until)`."""
    def isolate(self, work: Callable[[], Any], /) -> Any: ...
    def pin_all(self) -> list[int]: ...

def larger(a: int, b: int, /) -> int: ...
def smaller(a: int, b: int, /) -> int: ...
def related_strides(shape: _Ints, strides: _Ints, /) -> list[int]: ...
def length_like(like: Value, length: int, /) -> Value: ...

@final
class GpuArray:
    """A strided array on any accelerator. Work on it is queued on the device's default stream."""

    dtype: Final[DType]
    shape: Final[Shape]
    #: The strides, in elements.
    steps: Final[Shape]
    size: Final[int]
    device: Final[str]
    address: Final[int]
    is_writable: Final[bool]
    #: Whether another `GpuArray` or a DLPack consumer shares the memory.
    has_views: Final[bool]
    def view(self, offset: int, shape: _Ints, steps: _Ints, is_writable: bool, /) -> GpuArray:
        """Another view of the memory, whose bounds the caller checks. Empty `steps` mean row-major."""
    def assign(self, source: GpuArray, /) -> None:
        """Copies in a source of the same device, dtype and shape, which must not overlap this array."""

_Memory: TypeAlias = NumpyArray | GpuArray

@overload
def copy_to(memory: _Memory, device: Literal["cpu"], /) -> NumpyArray: ...
@overload
def copy_to(memory: _Memory, device: str, /) -> _Memory: ...
def device_name(name: str, /) -> str: ...
def synchronize(device: str, /) -> None: ...
def report_bad_index(gpu: int, /) -> None:
    """Raises `IndexError` if work that has ended on that GPU met a bad index. It does not wait."""

def queued_stream(gpu: int, /) -> int:
    """The stream that this thread's calls now use: that of a CUDA graph's capture, or 0."""

def set_gpu_libraries(
    current_streams: Callable[[int], Sequence[int]], empty_caches: Callable[[int], bool], /
) -> None:
    """Both take the number of a GPU. One gives the streams to watch for a capture, and one makes room."""

def add_library_folder(folder: bytes, /) -> None: ...
def add_compiler_folder(folder: bytes, /) -> None: ...
def count_devices(kind: str, /) -> int:
    """This and the next four raise `DeviceError` if what they ask about is missing."""

def ascend_chip(index: int, /) -> str: ...
def ascend_compiler() -> str: ...
def gpu_architecture(index: int, /) -> int: ...
def nvrtc_version() -> tuple[int, int]: ...
def has_blas() -> bool: ...

@final
class Value:
    dtype: Final[DType]
    #: Whether every element is one number, known while the graph is built.
    is_constant: Final[bool]
    #: Whether it is an argument, or what scatters have made of one, so that a further one may work in place.
    is_in_argument: Final[bool]
    shape: Final[Shape]

@final
class Graph:
    def __init__(self) -> None: ...
    def input(self, name: str, like: _Memory, /) -> Value:
        """Adds an argument with the dtype, shape and strides in which a program reads the array."""
    def strided_input(self, name: str, dtype: DType, shape: _Ints, strides: _Ints, /) -> Value:
        """Adds an argument. The strides count elements, and empty strides mean row-major order."""
    def with_inputs_first(self, positions: _Ints, /) -> Graph:
        """A copy that starts with the inputs at these positions, in this order."""
    def fixed(self) -> Graph:
        """The graph, with every length pinned."""
    def output(self, value: Value, /) -> None: ...
    def memory_orders(self, values: Sequence[Value], /) -> list[list[int]]:
        """For each value the order of its axes in memory that costs no transposing. Empty is row-major."""
    def full(self, shape: _Ints, value: np.generic, dtype: DType, /) -> Value: ...
    def iota(self, shape: _Ints, axis: int, /) -> Value: ...

def unary(op: str, x: Value, /) -> Value: ...
def binary(op: str, a: Value, b: Value, /) -> Value: ...
def astype(x: Value, dtype: DType, /) -> Value: ...
def clip(x: Value, low: Value, high: Value, /) -> Value: ...
def fma(a: Value, b: Value, c: Value, /) -> Value: ...
def where(condition: Value, a: Value, b: Value, /) -> Value: ...
def broadcast_to(x: Value, shape: _Ints, /) -> Value: ...
def reshape(x: Value, shape: _Ints, /) -> Value: ...
def permute_dims(x: Value, axes: _Ints, /) -> Value: ...
def slice(x: Value, starts: _Ints, counts: _Ints, steps: _Ints, /) -> Value: ...
def part_of(x: Value, starts: _Ints, counts: _Ints, steps: _Ints, /) -> Value:
    """As `slice`, but a box within what was joined or assigned reads those pieces."""

def with_part(x: Value, starts: _Ints, counts: _Ints, steps: _Ints, part: Value, /) -> Value: ...
def unslice_along(x: Value, axis: int, start: int, step: int, extent: int, /) -> Value: ...
def windows_along(x: Value, axis: int, size: int, stride: int, dilation: int, /) -> Value: ...
def tile(x: Value, repetitions: _Ints, /) -> Value: ...
def pad(x: Value, before: _Ints, after: _Ints, value: np.generic, /) -> Value: ...
def concat(parts: Sequence[Value], axis: int, /) -> Value: ...
def take_along_axis(x: Value, indices: Value, axis: int, /) -> Value: ...

class Combine(enum.Enum):
    replace = 0
    add = 1
    multiply = 2
    minimum = 3
    maximum = 4
    bitwise_and = 5
    bitwise_or = 6
    bitwise_xor = 7

def scan(x: Value, axis: int, combine: Combine, /) -> Value: ...
def scatter(x: Value, indices: Value, updates: Value, axis: int, combine: Combine, /) -> Value: ...
def one_hot(
    indices: Value, depth: int, axis: int, on: np.generic, off: np.generic, dtype: DType, /
) -> Value: ...
def reduce(op: str, x: Value, axes: _Ints | None, keepdims: bool, /) -> Value: ...
def var(x: Value, axes: _Ints | None, keepdims: bool, correction: float, /) -> Value: ...
def std(x: Value, axes: _Ints | None, keepdims: bool, correction: float, /) -> Value: ...
def softmax(x: Value, axes: _Ints, /) -> Value: ...
def log_softmax(x: Value, axes: _Ints, /) -> Value: ...
def layer_norm(x: Value, weight: Value | None, bias: Value | None, axes: _Ints, eps: float, /) -> Value: ...
def rms_norm(x: Value, weight: Value | None, axes: _Ints, eps: float, /) -> Value: ...
def gelu(x: Value, approximate: bool, /) -> Value: ...
def dropout(x: Value, rate: float, key: Value, /) -> Value: ...
def matmul(a: Value, b: Value, dtype: DType, /) -> Value: ...
def tensordot(a: Value, b: Value, count: int, strict: bool, /) -> Value: ...
def tensordot_along(a: Value, b: Value, a_axes: _Ints, b_axes: _Ints, strict: bool, /) -> Value: ...
def einsum(subscripts: str, operands: Sequence[Value], /) -> Value: ...

@final
class ConvOptions:
    def __init__(
        self, stride: _Ints, padding: _Ints, dilation: _Ints, groups: int, extra: _Ints, /
    ) -> None: ...

@final
class PoolOptions:
    def __init__(self, stride: _Ints, padding: _Ints, /) -> None: ...

@final
class Sliding:
    def __init__(self, size: int, stride: int, dilation: int, before: int, count: int, /) -> None: ...

@final
class Convolution:
    """Makes data, filters or results from the other two. The shapes must agree."""

    def __init__(self, groups: int, slidings: Sequence[Sliding], /) -> None: ...
    def results(self, x: Value, w: Value, /) -> Value: ...
    def data(self, y: Value, w: Value, extents: _Ints, /) -> Value: ...
    def filters(self, x: Value, y: Value, /) -> Value: ...

@final
class AttentionOptions:
    def __init__(self, mask: Value | None, causal: bool, scale: float | None, /) -> None: ...

def conv(x: Value, w: Value, options: ConvOptions, /) -> Value: ...
def conv_transpose(x: Value, w: Value, options: ConvOptions, /) -> Value: ...
def max_pool(x: Value, window: _Ints, options: PoolOptions, /) -> Value: ...
def avg_pool(x: Value, window: _Ints, options: PoolOptions, /) -> Value: ...
def pool_maxima(x: Value, slidings: Sequence[Sliding], /) -> Value: ...
def pool_sums(x: Value, slidings: Sequence[Sliding], /) -> Value: ...
def pool_winners(x: Value, slidings: Sequence[Sliding], /) -> Value: ...
def unpool(g: Value, slidings: Sequence[Sliding], shape: _Ints, winners: Value | None, /) -> Value: ...
def attention(q: Value, k: Value, v: Value, options: AttentionOptions, /) -> Value: ...
def attend(q: Value, k: Value, v: Value, options: AttentionOptions, /) -> list[Value]: ...
def attention_gradients(
    g: Value, q: Value, k: Value, v: Value, result: Value, log_totals: Value, options: AttentionOptions, /
) -> list[Value]: ...
def split(key: Value, count: int, /) -> Value: ...
def uniform(key: Value, shape: _Ints, dtype: DType, /) -> Value: ...
def normal(key: Value, shape: _Ints, dtype: DType, /) -> Value: ...
def bernoulli(key: Value, p: Value, shape: _Ints, /) -> Value: ...

@final
class Halves:
    """A graph split into a forward and a backward program. transform/differentiate.h explains this group."""

    forward: Final[Graph]
    backward: Final[Graph]
    saved: Final[list[int]]
    active: Final[list[bool]]
    is_linear: Final[bool]

@final
class Cotangent:
    value: Final[Value]
    mask: Final[Value | None]
    def __init__(self, value: Value, mask: Value | None, /) -> None: ...

def split_vjp(graph: Graph, wanted: Sequence[bool], saves_inputs: bool, /) -> Halves: ...
def call(target: Graph, function: Graph, arguments: Sequence[Value], /) -> list[Value]: ...
def call_backward(
    target: Graph,
    backward: Graph,
    saved: Sequence[Value],
    cotangents: Sequence[Cotangent | None],
    is_linear: bool,
    /,
) -> list[Cotangent | None]: ...
def pull_back(
    outputs: Sequence[Value], cotangents: Sequence[Cotangent], inputs: Sequence[Value], with_masks: bool, /
) -> list[Cotangent | None]: ...
def vjp(outputs: Sequence[Value], cotangents: Sequence[Value], inputs: Sequence[Value], /) -> list[Value]: ...
def softmax_gradient(g: Value, probabilities: Value, axes: _Ints, /) -> Value: ...
def log_softmax_gradient(g: Value, probabilities: Value, axes: _Ints, /) -> Value: ...
def norm_gradient(g: Value, normalised: Value, scale: Value, axes: _Ints, centred: bool, /) -> Value: ...
def stop_gradient(x: Value, /) -> Value: ...
def alias(x: Value, /) -> Value:
    """A new node with the same value, so that a gradient with respect to it leaves out other uses of `x`."""

def cotangent_of(result: Value, /) -> Value:
    """graph/vjp/custom.h explains this and the next two."""

def with_rule(
    arguments: Sequence[Value], gradients: Sequence[Value], cotangents: Sequence[Value], /
) -> list[Value]: ...
def has_rule(graph: Graph, /) -> bool: ...
def example_of(batch: Value, /) -> Value:
    """transform/batch.h explains this and the next."""

def batched(
    outputs: Sequence[Value], examples: Sequence[Value], batches: Sequence[Value], /
) -> list[Value]: ...
def depends_on(values: Sequence[Value], origins: Sequence[Value], /) -> bool:
    """Whether any of the values is computed from one of the origins. One of another graph is not."""

def checked_indices(graph: Graph, /) -> list[Value]: ...

@final
class Node:
    """One op of a graph. graph/op.h explains the fields."""

    op: Final[str]
    dtype: Final[DType]
    operands: Final[list[int]]
    ints: Final[list[int]]
    scalar_dtype: Final[DType | None]
    scalar_bits: Final[int]
    #: How many elements it has, in the call being traced.
    size: Final[int]

def nodes_of(graph: Graph, /) -> list[Node]: ...
def outputs_of(graph: Graph, /) -> list[int]: ...
def expand(graph: Graph, /) -> Graph:
    """The graph with each composed op, such as softmax, written out in primitives."""

def split_multiply_adds(graph: Graph, /) -> Graph:
    """The graph with each FMA that may round its product written as two ops, as Ascend has them."""

def isolate(graph: Graph, node: int, /) -> Graph:
    """A graph of that node alone, whose inputs are its operands."""

def bitcast(x: Value, dtype: DType, /) -> Value: ...
def op_names() -> list[str]:
    """The name of every op, in the order of the op table."""

def cpu_targets() -> list[str]:
    """The instruction sets that this machine runs, such as "x86-64-v3", the best first."""

def assume_changes(pattern: int | None, /) -> None:
    """For the fuzzer: the bits of `pattern` say which extents count as changed. See driver/history.h."""

@final
class Port:
    """A composite's input or output. frit/composite.h and formats/composite/sampling.h explain this group."""

    name: Final[str]
    dtype: Final[DType]
    shape: Final[list[int]]
    is_complex: Final[bool]

@final
class SampledInput:
    shape: Final[list[int]]
    index_bound: Final[int]
    is_zeroed: Final[bool]

@final
class Sampling:
    inputs: Final[list[SampledInput]]
    mean: Final[int]
    largest: Final[int]

@final
class Composite:
    name: Final[str]
    inputs: Final[list[Port]]
    outputs: Final[list[Port]]
    is_parallel: Final[bool]
    @staticmethod
    def parse(json: bytes, label: str, /) -> Composite: ...
    def apply(
        self, graph: Graph, arguments: Sequence[Value], /
    ) -> tuple[list[Value | None], list[Value | None]]:
        """The outputs, and the new contents of each input that is stored to."""
    def choose_sampling(self, extent: int, given: Sequence[_Ints | None], /) -> Sampling: ...

def compile_for_mindspore(json: bytes, /) -> None:
    """Compiles a composite kernel as its first launch from MindSpore will, or raises why frit cannot."""

@final
class Draft:
    """The new contents of a file. formats/draft.h explains it."""

    @staticmethod
    def open(path: str, /) -> Draft: ...
    def fileno(self) -> int: ...
    def commit(self) -> None: ...
    def close(self) -> None:
        """Ends the draft, which cannot be used again."""

def read_json_file(path: str | bytes | os.PathLike[str], /) -> bytes:
    """The text of a regular file within the size limit."""

class Fusion(enum.Enum):
    none = 0
    basic = 1
    full = 2

@final
class Schedule:
    """The loops of one or more sections of kernels. Each edit returns a new schedule.

    Edits name axes as "i1", single loops as "i1/64", and values as "%4", as a report does. With a `stage`
    they apply only to the pass that holds that value. Dependences are checked when the result is used.
    """

    @staticmethod
    def from_json(text: str) -> Schedule: ...
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Schedule: ...
    def to_json(self) -> str: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...
    sections: Final[list[Schedule]]
    def split(self, axis: str, length: int, *, stage: str | None = None) -> Schedule:
        """Adds a serial loop that takes `length` elements of the axis at a time."""
    def fuse(self, first: str, second: str) -> Schedule:
        """Merges two axes, two loops over the same axis, or the passes that compute two values."""
    def reorder(self, *loops: str, stage: str | None = None) -> Schedule:
        """Puts these loops, or all those of these axes, in this order, outermost first."""
    def parallel(self, axis: str, length: int, *, stage: str | None = None) -> Schedule:
        """Gives each task, which on a GPU is a block, `length` elements of the axis."""
    def serial(self, axis: str, *, stage: str | None = None) -> Schedule:
        """Gives each task the whole axis."""
    def threads(self, axis: str, count: int, *, stage: str | None = None) -> Schedule:
        """Deals the axis out to `count` threads of a GPU's block."""
    def vectorize(self, axis: str, lanes: int, *, stage: str | None = None) -> Schedule: ...
    def unroll(self, axis: str, count: int, *, stage: str | None = None) -> Schedule:
        """Works on `count` elements or vectors of the axis side by side."""
    def keep(self, value: str, *, whole: bool = False) -> Schedule:
        """Computes a value once for the tile of its users, or with `whole` once for the whole kernel."""
    def recompute(self, value: str) -> Schedule:
        """Computes a kept value again in each of its users."""
    def separate(self, stage: str) -> Schedule:
        """Puts a barrier before a stage."""
    def __contains__(self, words: str, /) -> bool: ...

@final
class Hint:
    @staticmethod
    def from_json(text: str, /) -> Hint: ...
    @staticmethod
    def load(path: str | os.PathLike[str], /) -> Hint: ...

def check_legal(edited: Schedule, /) -> None:
    """Raises `ScheduleError` if an edited schedule would be refused for the kernel that it came from."""

def default_tuning_file() -> bytes: ...

@final
class CompileOptions:
    def __init__(self, fusion: Fusion, fast_math: bool, /) -> None: ...
    fusion: Final[Fusion]
    tf32: Final[bool]
    def with_tf32(self, is_allowed: bool, /) -> CompileOptions: ...
    def on(self, device: str, /) -> CompileOptions: ...
    def with_updates(self, updates: Sequence[tuple[int, int, _Ints]], /) -> CompileOptions:
        """Sends each result into an input, from a corner on. Such results must be the last of the graph."""
    def for_fixed_shapes(self) -> CompileOptions:
        """Gives each matmul and convolution code for its own shape."""
    def among_others(self) -> CompileOptions:
        """For one of several programs of a call, which need not use any part of the call's schedule."""
    def bundling_large(self) -> CompileOptions: ...
    def polyhedral(self) -> CompileOptions: ...
    def with_hint(self, hint: Hint, /) -> CompileOptions: ...
    def with_schedules(self, schedules: Sequence[Schedule], /) -> CompileOptions: ...
    def tuned(
        self, seconds: float, file: str, again: bool, progress: Callable[[float, str], None], /
    ) -> CompileOptions: ...

@final
class Compiled:
    """A graph's programs. A call gives it `lengths`: the value of each of the graph's symbols."""

    def __init__(self, graph: Graph, options: CompileOptions, /) -> None: ...
    def scratch_bytes(self, lengths: _Ints, /) -> int:
        """The GPU memory that a run needs besides its inputs and outputs. 0 on other devices."""

@final
class Prepared:
    """A value that depends on weights alone."""

    graph: Final[Graph]
    #: The positions of its graph's inputs among those of the whole.
    arguments: Final[list[int]]
    #: Equal texts mean equal graphs.
    text: Final[str]
    bytes: Final[int]

@final
class Preparation:
    #: Takes the inputs of the whole graph, and then the values.
    rest: Final[Graph]
    values: Final[list[Prepared]]

def prepare(graph: Graph, is_weight: Sequence[bool], options: CompileOptions, /) -> Preparation: ...

@final
class OpenMp:
    def __init__(self, library: bytes, /) -> None:
        """Finds the OpenMP runtime of a loaded library. Raises `ValueError` if it uses none."""

def run_at(
    compiled: Compiled,
    lengths: _Ints,
    inputs: _Ints,
    outputs: _Ints,
    stream: int,
    scratch: int,
    openmp: OpenMp | None,
    threads: int,
    /,
) -> bool:
    """Runs a program on unchecked addresses. With `openmp`, it runs on `threads` of that runtime's threads.

    On a GPU, `scratch` is the address of `compiled.scratch_bytes`, or 0 to use frit's pool. A bad index
    raises `IndexError` there too, unless the stream is being captured.

    Returns False, and does nothing, if an input that the program updates overlaps another.
    """

@final
class KernelReport:
    """One launch. The wording of the texts may change between releases."""

    ops: Final[list[str]]
    stages: Final[str]
    schedule: Final[Schedule]
    notes: Final[list[str]]
    source: Final[str]
    library: Final[str]
    tiles: Final[list[str]]
    cuts: Final[list[str]]
    bytes_read: Final[int]
    bytes_written: Final[int]

@final
class NodeReport:
    id: Final[int]
    op: Final[str]
    name: Final[str]
    dtype: Final[DType]
    shape: Final[Shape]
    operands: Final[list[int]]
    kernels: Final[list[int]]
    is_output: Final[bool]

@final
class Report:
    def to_html(self) -> str: ...
    def _repr_html_(self) -> str: ...
    nodes: Final[list[NodeReport]]
    notes: Final[list[str]]
    schedule: Final[Schedule]
    target: Final[str]
    kernels: Final[list[KernelReport]]
    temporary_bytes: Final[int]

@final
class Inspection:
    """What NVRTC made of a kernel's source; see cuda/compile.h."""

    ptx: Final[str]
    log: Final[str]
    cubin: Final[bytes]

@final
class CacheInfo:
    compiles: Final[int]
    hits: Final[int]
    kernels: Final[int]
    pooled_bytes: Final[int]
    disk_hits: Final[int]
    disk_folder: Final[str | None]
    disk_bytes: Final[int]

def explain(graph: Graph, options: CompileOptions, lengths: _Ints = [], /) -> Report: ...
def join_reports(reports: Sequence[Report], notes: Sequence[str], /) -> Report:
    """One report for programs that run one after another."""

def inspect_cuda(source: str, architecture: int, /) -> Inspection:
    """The PTX of a kernel's source, and the assembler's log, for an architecture such as 90."""

def interpret(graph: Graph, inputs: list[NumpyArray], /) -> list[NumpyArray]: ...
def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def cache_info() -> CacheInfo: ...
def clear_caches() -> None: ...

@final
class Dispatcher:
    """A function that keeps a handler for each signature, and asks a `dispatch.Policy` for new ones.

    If the policy has `roots`, it replays those instead.
    """

    def __new__(cls, policy: Any, /) -> Dispatcher: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def _describe(
        self, /, *args: Any, **kwargs: Any
    ) -> tuple[list[Any], dict[str, Any], list[tuple[Any, _Memory]]]:
        """What the policy's `make_handler` would be given for this call."""
    def _clear(self) -> None: ...
    _policy: Final[Any]

def set_array_class(array_class: type, /) -> None: ...
def call_tracing(state: Any, trace: Any, function: Callable[[], Any], /) -> Any:
    """Calls the function with `state.trace` set. Unless to None, this thread's dispatchers then `inline`."""

# Routines; see frit._routines and loop/routine.h.

class RoutineOp(enum.Enum):
    constant = 0
    argument = 1
    result = 2
    begin = 3
    end = 4
    apply = 5
    exact = 6
    overflows = 7
    total = 8
    library = 9
    draw = 10
    choose = 11
    same = 12
    load = 13
    store = 14
    remember = 15
    stack = 16
    reserve = 17
    record = 18
    variable = 19
    get = 20
    set = 21
    label = 22
    jump = 23
    leave = 24
    check = 25
    wrap = 26
    poll = 27
    hand = 28
    spread = 29

_Routine: TypeAlias = Sequence[Sequence[tuple[RoutineOp, DType | None, _Ints, int, str]]]

@final
class RoutineCode: ...

@final
class RoutineRun:
    """A finished run, which keeps its temporaries. runtime/routine_run.h explains it."""

    words: Final[list[int]]
    failure: Final[list[int]]
    trips: Final[int]
    def __init__(
        self, code: RoutineCode, words: _Ints, num_variables: int, most_remembered: int, /
    ) -> None: ...
    def pull_back(
        self, numbers: NumpyArray, seeds: NumpyArray, gradients: NumpyArray, is_reached: NumpyArray, /
    ) -> None: ...

def compile_routine(functions: _Routine, /) -> RoutineCode: ...
def routine_report(
    functions: _Routine, ops: Sequence[str], listing: str, notes: Sequence[str], /
) -> Report: ...
def words_of(arguments: tuple[Any, ...], /) -> list[int] | None:
    """None if an int has more than 64 bits, or an array is byte-swapped or misaligned."""

def copy_from(address: int, dtype: DType, shape: _Ints, /) -> NumpyArray:
    """A new array with the elements that lie at an unchecked address, in row-major order."""

def primitives_of(graph: Graph, /) -> Graph:
    """The graph as kernels compute it: expanded and simplified."""

# Replaying a recording; see frit._recording.tape and python/src/replay.cpp.

class StepKind(enum.Enum):
    call = 0
    launch = 1
    finish = 2
    measure = 3
    #: Checks: that a value equals another in type and bits, that it has a type, or that it has a layout.
    same = 4
    type = 5
    layout = 6
    lengths = 7

class Steps:
    def __init__(self, steps: tuple[Any, ...], num_registers: int, /) -> None:
        """The caller must keep the steps alive, and whatever it attaches."""
    def attach(self, index: int, other: Steps, /) -> None:
        """Makes a replay go on with `other` when the check at `index` fails."""
    #: For the first steps of a call, this grows with each use.
    last_use: Final[int]

class Roots:
    """The `Steps` with which calls start, by the key of their arguments."""

    def __init__(self) -> None: ...
    def put(self, key: int, steps: Steps, /) -> None: ...
    def remove(self, key: int, /) -> None: ...
    def values(self) -> list[Any]: ...

def key_of(values: tuple[Any, ...], keywords: tuple[str, ...] | None, /) -> int:
    """The key of the root that serves these arguments. The last values are those of the keywords."""

def layout_of(value: Any, /) -> tuple[list[int], DType, list[int] | None] | None:
    """What a check of an array's layout expects, and the dtype and strides with which a kernel reads it.

    A byte-swapped or misaligned array has no such strides.
    """

def with_raw_inputs(graph: Graph, layouts: Mapping[int, tuple[_Ints, bool]], /) -> tuple[Graph, list[bool]]:
    """A copy that reads byte-swapped or misaligned inputs where they lie, and whether it does so for each.

    `layouts` maps the position of each such input to its strides in bytes, and whether it is swapped.
    """

def passing(check: Any, value: Any, /) -> list[int] | None:
    """None if the value fails the check, and otherwise the lengths that the check reads from it."""

def launch(handler: Any, arrays: list[Any], lengths: _Ints, /) -> Any: ...

# These run no Python code; see python/src/accessors.cpp.

#: What `get_item` gives where there is nothing.
MISSING: Final[Any]

def get_item(holder: Any, key: Any, /) -> Any:
    """An item of a dict, list or tuple, an attribute of a class, a cell's contents or a function's code.

    If the key is the descriptor of a slot, that slot of the holder.
    """

def set_item(holder: Any, key: Any, value: Any, /) -> Any:
    """As `get_item`, but not for a class. The key `MISSING` appends to a list.

    Returns the old item if dropping it could run a finaliser, and otherwise None.
    """

def namespace_of(instance: Any, /) -> dict[str, Any]: ...
def keys_of(mapping: dict[Any, Any], /) -> tuple[Any, ...]: ...
def pack_tuple(*items: Any) -> tuple[Any, ...]: ...
def pack_list(*items: Any) -> list[Any]: ...
def pack_dict(*keys_and_values: Any) -> dict[Any, Any]: ...
def first_number(table: dict[int, int], value: Any, number: int, /) -> int:
    """The number with which this very object was first entered in the table."""

def given_context(variable: Any, function: Callable[[], Any], /) -> Any:
    """The function's result, which is kept while the context variable has the same value."""

def import_dlpack(capsule: Any, /) -> GpuArray:
    """Consumes a capsule. Its deleter is called once the work that was queued on the array is done."""

def export_dlpack(array: GpuArray, stream: int, is_versioned: bool, is_copied: bool, /) -> Any: ...
def dlpack_flags(capsule: Any, /) -> int | None: ...
def relabel_dlpack(capsule: Any, from_code: int, to_code: int, /) -> bool:
    """Changes the type code of a 16-bit tensor that has `from_code`, and tells whether it did."""
