"""Computed indices on a GPU, which reports a bad one only when it is waited for."""

import numpy as np
import pytest

import foreign
import frit
from accelerator import NAME, down, up
from checks import check, sample
from frit import _core

pytestmark = pytest.mark.needs_gpu

X = sample((6, 35))


@pytest.mark.parametrize("wait", [lambda _: frit.synchronize(), down], ids=["synchronize", "copy"])
def test_a_bad_index_is_reported_by_the_next_wait_and_only_once(wait):
    table = up(X[0])
    taken = frit.take(table, up(np.array([3, 35])))
    with pytest.raises(IndexError, match="35"):
        wait(taken)
    check(down(frit.take(table, up(np.array([3, -1])))), X[0, [3, -1]])


def compiled_take(*, updates):
    """x[ids], which with `updates` is written over the start of x."""
    graph = _core.Graph()
    x, ids = (
        graph.strided_input("x", X.dtype, [35], ()),
        graph.strided_input("i", np.dtype(np.int64), [2], ()),
    )
    graph.output(_core.take_along_axis(x, ids, 0))
    options = _core.CompileOptions(_core.Fusion.full, False).with_updates([(0, 0, [0])] * updates)
    return _core.Compiled(graph, options.on(NAME))


def run_at(program, inputs, outputs, stream=0):
    addresses = ([x._data.address for x in each] for each in (inputs, outputs))
    return _core.run_at(program, (), *addresses, stream, 0, None, 1)


@pytest.mark.parametrize("updates", [False, True])
def test_a_run_for_another_library_reports_its_own_bad_index_and_no_other(updates):
    program, x, outputs = compiled_take(updates=updates), up(X[0]), [] if updates else [up(X[0, :2])]
    with pytest.raises(IndexError, match="index 99"):
        run_at(program, [x, up(np.array([3, 99]))], outputs)
    check(down(x), X[0])
    frit.take(x, up(np.array([77])))
    assert run_at(program, [x, up(np.array([3, 4]))], outputs)
    with pytest.raises(IndexError, match="index 77"):
        _core.report_bad_index(0)
    check(down(x[:2] if updates else outputs[0]), X[0, 3:5])


def test_a_captured_run_does_not_wait_and_leaves_its_bad_index_for_later():
    program, stream = compiled_take(updates=False), foreign.Stream()
    inputs, outputs = [up(X[0]), up(np.array([3, 99]))], [up(X[0, :2])]
    with foreign.Graph(stream) as graph:
        run_at(program, inputs, outputs, stream.handle.value)
    graph.replay()
    with pytest.raises(IndexError, match="index 99"):
        frit.synchronize()


def put(x, ids):
    x[ids] = 7


def descend(x, ids):
    x -= x[ids].sum(0)


@pytest.mark.parametrize("update", [put, descend])
@pytest.mark.parametrize("start", [0, 1], ids=["aligned", "misaligned"])
def test_a_call_with_a_bad_index_updates_no_argument(update, start):
    want, compiled = np.arange(300, dtype=np.float32), frit.jit(update)
    x = up(want)
    compiled(x[start:], up(np.array([3, 300])))
    compiled(x[start:], up(np.array([5, 6])))
    with pytest.raises(IndexError, match="300"):
        frit.synchronize()
    update(want[start:], np.array([5, 6]))
    check(down(x), want)


@pytest.mark.parametrize(
    "update",
    [put, lambda x, ids: np.put(x, ids, 7), lambda x, ids: np.add.at(x, ids, 7)],
    ids=["assignment", "put", "at"],
)
def test_an_eager_write_at_a_bad_index_raises_and_writes_nothing(update):
    x = up(X[0])
    with pytest.raises(IndexError, match="300"):
        update(x, up(np.array([3, 300])))
    check(down(x), X[0])


def test_a_few_elements_may_lie_past_32_bit_offsets():
    """Only they are written, so that the simulator need not touch 2 GiB."""
    producer = foreign.Producer(2**31 + 1, None)
    z = frit.from_dlpack(producer)
    z[:: 2**25], z[-67:] = 0, 0
    z[-1] = 7
    check(down(z[:: 2**30] + 1), np.uint8([1, 1, 8]))
    check(down(frit.take(z, up(np.array([2**31, 0, -1])))), np.uint8([7, 0, 7]))
    results = frit.jit(lambda z: (z[:: -(2**30)] + 1, z[:: 2**25].argmax(), z[-67:].max()))(z)
    check(list(map(down, results)), (np.uint8([8, 1, 1]), np.int64(64), np.uint8(7)))
    foreign.free(producer.address)  # Later tests need the room.
