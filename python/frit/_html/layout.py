"""Places the boxes of a directed acyclic graph in layers, with few crossings."""

import dataclasses
import itertools
import statistics
from collections.abc import Sequence

_GAP = 14
_SWEEPS = 6
#: Past this many bends in all, long edges run straight, behind the boxes.
_MOST_BENDS = 4000


@dataclasses.dataclass(eq=False)
class Place:
    """The place of a box in its layer. An edge that crosses a layer has one too, of no width."""

    layer: int
    width: float
    centre: float = 0
    above: list["Place"] = dataclasses.field(default_factory=list)
    below: list["Place"] = dataclasses.field(default_factory=list)


def _layers(sources: Sequence[Sequence[int]]) -> list[int]:
    """Each box as low as its users allow, so that an input lies just above the op that reads it."""
    layers: list[int] = []
    for own in sources:
        layers.append(1 + max((layers[source] for source in own), default=-1))
    ceilings: dict[int, int] = {}
    for box in reversed(range(len(sources))):
        layers[box] = ceilings.get(box, layers[box])
        for source in sources[box]:
            ceilings[source] = min(ceilings.get(source, layers[box]), layers[box] - 1)
    return layers


def _spread(row: list[Place]) -> None:
    """Sorts the row by its centres, and parts them with the least squared movement."""
    row.sort(key=lambda place: place.centre)
    ends = itertools.accumulate(place.width + _GAP for place in row)
    abutting = [end - place.width / 2 for place, end in zip(row, ends, strict=True)]
    runs: list[tuple[float, int]] = []  # Of places that touch: the sum of their shifts, and their number.
    for place, centre in zip(row, abutting, strict=True):
        total, count = place.centre - centre, 1
        while runs and runs[-1][0] * count > total * runs[-1][1]:
            more_total, more_count = runs.pop()
            total, count = total + more_total, count + more_count
        runs.append((total, count))
    shifts = (total / count for total, count in runs for _ in range(count))
    for place, centre, shift in zip(row, abutting, shifts, strict=True):
        place.centre = centre + shift


def arrange(
    widths: Sequence[float], sources: Sequence[Sequence[int]]
) -> tuple[list[Place], dict[tuple[int, int], list[Place]]]:
    """`sources` lists earlier boxes. Gives each box's place, and those along each edge, ends included."""
    boxes = [Place(layer, width) for layer, width in zip(_layers(sources), widths, strict=True)]
    trunks: list[list[Place]] = [[box] for box in boxes]  # The edges from one box share their bends.
    edges, bends = {}, 0
    for box, own in enumerate(sources):
        for source in own:
            trunk, length = trunks[source], boxes[box].layer - boxes[source].layer
            while len(trunk) < length and bends < _MOST_BENDS:
                trunk.append(Place(trunk[-1].layer + 1, 0, above=[trunk[-1]]))
                trunk[-2].below.append(trunk[-1])
                bends += 1
            edges[source, box] = path = [*trunk[:length], boxes[box]]
            path[-2].below.append(path[-1])
            path[-1].above.append(path[-2])

    places = [place for trunk in trunks for place in trunk]
    rows: list[list[Place]] = [[] for _ in range(1 + max((box.layer for box in boxes), default=0))]
    for place in places:
        rows[place.layer].append(place)
    for sweep in range(_SWEEPS):
        is_upward = sweep % 2 == 1
        for row in reversed(rows) if is_upward else rows:
            for place in row:
                # What has no neighbour on the side that the sweep comes from follows its other side.
                near, far = (place.below, place.above) if is_upward else (place.above, place.below)
                if near or far:
                    place.centre = statistics.fmean(other.centre for other in near or far)
            _spread(row)
    left = min((place.centre - place.width / 2 for place in places), default=0)
    for place in places:
        place.centre -= left
    return boxes, edges
