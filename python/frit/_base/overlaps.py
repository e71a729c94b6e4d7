"""Finding which of many arrays share memory, without comparing each with each."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from frit._base import strided
from frit._base.strided import Memory

#: The exact test for overlap is NP-hard. This bounds it to about a millisecond.
_OVERLAP_WORK = 10_000

#: The first address of a range, the one after its last, and whose it is.
_Span = tuple[int, int, int]


def _overlap(a: Memory, b: Memory) -> bool:
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        return strided.may_overlap(a, b)
    try:
        return np.shares_memory(a, b, max_work=_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _clusters(spans: Iterable[_Span]) -> Iterator[list[_Span]]:
    """The groups of two or more ranges that hang together."""
    cluster: list[_Span] = []
    reach = 0
    for span in sorted(spans):
        if cluster and span[0] >= reach:
            yield from [cluster] * (len(cluster) > 1)
            cluster = []
        reach = max(reach, span[1]) if cluster else span[1]
        cluster.append(span)
    yield from [cluster] * (len(cluster) > 1)


def _within_rows(arrays: list[Memory], cluster: list[_Span]) -> Iterator[_Span]:
    """The ranges modulo the common largest stride, in which the columns of a matrix lie side by side."""
    axes = {
        i: [(abs(s), n) for s, n in zip(strided.strides_of(arrays[i]), arrays[i].shape, strict=True) if n > 1]
        for *_, i in cluster
    }
    period = math.gcd(*(max(each, default=(0,))[0] for each in axes.values())) or 1
    for start, _, i in cluster:
        first = (start - cluster[0][0]) % period
        end = (
            first
            + arrays[i].dtype.itemsize
            + sum(stride * (extent - 1) for stride, extent in axes[i] if stride % period)
        )
        yield (first, end, i) if end <= period else (0, period, i)


def pairs(arrays: list[Memory]) -> Iterator[tuple[int, int]]:
    """The places of each two arrays that have an element in common. On a GPU, or that interleave."""
    for cluster in _clusters((*strided.bounds(x), i) for i, x in enumerate(arrays) if x.size):
        for near in _clusters(_within_rows(arrays, cluster)):
            reaching: list[tuple[int, int]] = []
            for start, end, i in sorted((*strided.bounds(arrays[i]), i) for *_, i in near):
                reaching = [(other_end, j) for other_end, j in reaching if other_end > start]
                yield from ((j, i) for _, j in reaching if _overlap(arrays[j], arrays[i]))
                reaching.append((end, i))
