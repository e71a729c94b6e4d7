"""The graph of a report as SVG, coloured by kernel."""

import dataclasses
import itertools
from collections.abc import Iterable

from frit import _core
from frit._html import layout
from frit._html.markup import Markup, colour_of, joined, tag

#: A larger graph is drawn with a box for each kernel, and with more kernels than this not at all.
_MOST_BOXES = 600
_LONGEST_LINE = 40
# In pixels. The font is monospaced.
_CHARACTER, _PADDING, _HEIGHT, _PITCH, _MARGIN = 7.3, 16, 38, 66, 8

_OPS_CAPTION = (
    "Each op has the colour of its kernel, and leads there. Stripes mark one that several kernels "
    "recompute. Inputs are grey, and results have a thick border. A dashed edge is a cut, where a value "
    "goes through memory."
)


@dataclasses.dataclass
class _Box:
    heading: str
    detail: str
    #: Those that compute it.
    kernels: list[int]
    #: The boxes that it reads, each with the reason for the cut between them or with nothing.
    sources: dict[int, str]
    is_result: bool = False


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else text[: _LONGEST_LINE - 1] + "\u2026"


def _reasons(kernels: list[_core.KernelReport]) -> list[dict[str, str]]:
    """For each kernel, the cuts by the names of their values."""
    return [{cut.partition(" ")[0]: cut for cut in kernel.cuts} for kernel in kernels]


def _op_boxes(nodes: list[_core.NodeReport], reasons: list[dict[str, str]]) -> list[_Box]:
    """A constant is written into the boxes that read it."""
    boxes: list[_Box] = []
    places: dict[int, int] = {}
    constants: dict[int, str] = {}
    for node in nodes:
        literals = [constants[operand] for operand in node.operands if operand in constants]
        if node.op == "constant":
            literals = [node.name]
        if not node.is_output and (node.op == "constant" or (node.op == "broadcast" and literals)):
            constants[node.id] = literals[0]
            continue
        heading = node.name or "input" if node.op == "input" else " ".join([node.op, *literals])
        sources = {
            places[operand]: "\n".join(filter(None, (reasons[i].get(f"b{operand}") for i in node.kernels)))
            for operand in node.operands
            if operand in places
        }
        detail = f"b{node.id} {node.dtype}[{','.join(map(str, node.shape))}]"
        places[node.id] = len(boxes)
        boxes.append(_Box(heading, detail, node.kernels, sources, node.is_output))
    return boxes


def _kernel_boxes(kernels: list[_core.KernelReport], nodes: list[_core.NodeReport]) -> list[_Box]:
    writers = {f"b{node.id}": min(node.kernels) for node in nodes if node.kernels}
    return [
        _Box(
            f"kernel {number}",
            ", ".join(dict.fromkeys(kernel.ops)),
            [number],
            {writers[name]: cut for name, cut in cuts.items() if writers.get(name, number) < number},
        )
        for number, (kernel, cuts) in enumerate(zip(kernels, _reasons(kernels), strict=True))
    ]


def _edge(path: Iterable[layout.Place], reason: str) -> Markup:
    steps: list[str] = []
    for upper, lower in itertools.pairwise(path):
        top, bottom = upper.layer * _PITCH + _HEIGHT, lower.layer * _PITCH
        start, middle, end = f"{upper.centre:.0f}", (top + bottom) // 2, f"{lower.centre:.0f}"
        steps.append(f"{'L' if steps else 'M'}{start} {top}C{start} {middle} {end} {middle} {end} {bottom}")
    return tag(
        "path", tag("title", reason) if reason else "", d="".join(steps), class_="cut" if reason else None
    )


def _box(box: _Box, place: layout.Place) -> Markup:
    left, top = place.centre - place.width / 2, place.layer * _PITCH
    stripe = place.width / max(len(box.kernels), 1)
    owners = f"\nkernel {', '.join(map(str, box.kernels))}" if box.kernels else ""
    stripes = (
        tag("rect", x=left + i * stripe, y=top, width=stripe, height=_HEIGHT, style=colour_of(kernel))
        for i, kernel in enumerate(box.kernels)
    )
    frame = "frame" + " result" * box.is_result + " input" * (not box.kernels)
    return tag(
        "a",
        tag("title", f"{box.heading}\n{box.detail}{owners}"),
        *stripes,
        tag("rect", x=left, y=top, width=place.width, height=_HEIGHT, class_=frame),
        tag("text", _short(box.heading), x=place.centre, y=top + 16, class_="heading"),
        tag("text", _short(box.detail), x=place.centre, y=top + 31),
        href=f"#kernel-{box.kernels[0]}" if box.kernels else None,
    )


def _svg(boxes: list[_Box]) -> Markup:
    lengths = (max(len(_short(box.heading)), len(_short(box.detail))) for box in boxes)
    widths = [length * _CHARACTER + _PADDING for length in lengths]
    places, edges = layout.arrange(widths, [list(box.sources) for box in boxes])
    everything = [*places, *itertools.chain.from_iterable(edges.values())]
    width = round(max(place.centre + place.width / 2 for place in everything)) + 2 * _MARGIN
    height = max(place.layer for place in places) * _PITCH + _HEIGHT + 2 * _MARGIN
    return tag(
        "svg",
        joined(_edge(path, boxes[box].sources[source]) for (source, box), path in edges.items()),
        joined(map(_box, boxes, places)),
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
        aria_label="The graph, coloured by kernel",
    )


def figure(report: _core.Report) -> Markup:
    kernels, nodes = report.kernels, report.nodes
    boxes, caption = _op_boxes(nodes, _reasons(kernels)), _OPS_CAPTION
    if len(boxes) > _MOST_BOXES:
        caption = f"The graph has {len(boxes)} ops, so each box is a kernel, and each edge a cut."
        boxes = _kernel_boxes(kernels, nodes)
    if not 0 < len(boxes) <= _MOST_BOXES:
        return tag("figure", tag("figcaption", f"A graph of {len(kernels)} kernels is not drawn."))
    return tag("figure", tag("figcaption", caption), _svg(boxes))
