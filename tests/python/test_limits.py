"""What is too large is refused before it has taken much time or memory, and what is just within works."""

import resource

import numpy as np
import pytest

import frit
from checks import F32, check, sample
from children import limited, run_forked, with_spare_memory
from frit._tracing import trace

CPU_SECONDS = 30
SPARE_BYTES = 1 << 30


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


def runaway_loop(x):
    """Goes round Python's checks of each op, which would take most of the time."""
    graph, one = trace.current().graph, np.float32(1)
    while True:
        graph.full((), one, F32)


class Runaway:
    _is_op = True
    __call__ = staticmethod(runaway_loop)


REFUSED = {
    "rank": (ValueError, "at most 64 axes", lambda x: x.reshape((1,) * 65), ones(1)),
    "rank_by_stacking": (ValueError, "at most 64 axes", lambda x: frit.stack([x, x]), ones(*[1] * 64)),
    "extent": (ValueError, "64 bits", lambda x: frit.broadcast_to(x, (2**70,)), ones(1)),
    "bytes": (ValueError, "too big", lambda x: x + x.T, ones(2**31, 1)),
    "bytes_by_joining": (ValueError, "too big", lambda x: frit.concat([x] * 16), ones(2**60)),
    "bytes_by_padding": (ValueError, "too big", lambda x: frit.pad(x, 2**62), ones(3)),
    "result": (MemoryError, "cannot allocate", frit.softmax, ones(2**30, 2**30)),
    "temporary": (MemoryError, "memory|allocate", lambda x: (x @ x).sum(), ones(2**30, 2**30)),
    "work": (ValueError, "days", frit.sum, ones(2**60)),
    "work_of_a_matmul": (ValueError, "days", lambda x: x @ x.T, ones(64, 2**54)),
    "nodes": (ValueError, "more than 2000000 nodes", Runaway(), ones(1)),
    "einsum": (ValueError, "at most 256", lambda x: frit.einsum(",".join("a" * 3000), *[x] * 3000), ones(2)),
}


def under_caps(body):
    def capped():
        with limited(resource.RLIMIT_CPU, CPU_SECONDS), with_spare_memory(SPARE_BYTES):
            body()
            check(frit.negative(ones(3)), -ones(3))

    run_forked(capped)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_too_large_is_refused_and_frit_carries_on(name):
    kind, words, function, x = REFUSED[name]

    def refused():
        with pytest.raises(kind, match=words) as raised:
            frit.jit(function)(x)
        assert isinstance(raised.value, frit.Error)

    under_caps(refused)


def test_the_largest_rank_and_a_part_of_the_largest_array_work():
    def within():
        x = sample((1, 1, 1, 1, 1, 1, 1, 2) * 8)
        check(frit.jit(lambda x: (x.T * 2).max(axis=(0, 56)))(x), (x.T * 2).max(axis=(0, 56)))
        ids = np.array([2, 0]).reshape((1,) * 39 + (2,))
        check(frit.jit(lambda x, ids: x[ids])(sample((3,)), ids), sample((3,))[ids])
        check(frit.jit(lambda x: (x + 1)[-3:])(ones(2**61 - 1)), np.full(3, 2, F32))

    under_caps(within)
