"""A report as a page."""

import collections
import html.parser
import itertools
import random

import numpy as np

import frit
from checks import unrolled
from composite_files import kernel, operator, tensor, write
from frit import _html
from frit._html import layout

X = np.ones((600, 600), np.float32)


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = collections.defaultdict(list), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags[tag].append(dict(attributes))

    def handle_data(self, data):
        self.text += data


def test_the_page_has_each_kernel_with_its_colour_cuts_schedule_and_source():
    report = frit.jit(lambda x: frit.softmax(np.exp(x) @ x.T) * 0.5).explain(X)
    page = Page(report.to_html())
    colours = [section["style"] for section in page.tags["section"]]
    assert len(set(colours)) == len(report.kernels) > 1
    assert {rect.get("style") for rect in page.tags["rect"]} == {None, *colours}
    assert any(path.get("class") == "cut" for path in page.tags["path"])
    for each in report.kernels:
        assert all(text in page.text for text in (*each.cuts, str(each.schedule), each.source))
    targets = {f"#{section['id']}" for section in page.tags["section"]}
    assert {link["href"] for link in page.tags["a"] if "href" in link} == targets
    assert not page.tags.keys() & {"script", "link", "img"}


def test_a_notebook_gets_the_same_page_in_a_frame():
    report = frit.jit(np.exp).explain(X)
    (frame,) = Page(report._repr_html_()).tags["iframe"]
    assert Page(frame["srcdoc"]).text == Page(report.to_html()).text


def test_names_stay_text(tmp_path):
    name = '"></text></title><script>\u00e9&amp;'
    x = tensor(name, [4])
    contents = kernel([x], [operator("Neg", [x], tensor("y", [4]))], op=name)
    report = frit.load_composite(write(tmp_path / "k.json", contents)).explain(np.ones(4, np.float32))
    source = _html.page(report, name)
    assert source.isascii()
    assert name in Page(source).text
    assert "script" not in Page(source).tags


def test_large_and_empty_graphs():
    def long(x):
        return unrolled(lambda x, _: np.tanh(x) + 1, x, 400)

    report = frit.jit(long).explain(X)
    assert "each box is a kernel" in (page := Page(report.to_html())).text
    assert len(page.tags["rect"]) == 2 * len(report.kernels)
    assert "0 kernels" in Page(frit.jit(lambda: None).explain().to_html()).text


def test_boxes_do_not_overlap_and_edges_go_down():
    rng = random.Random(0)
    sources = [rng.sample(range(box), min(box, rng.randrange(3))) for box in range(80)]
    boxes, edges = layout.arrange([rng.uniform(40, 200) for _ in sources], sources)
    for a, b in itertools.combinations({place for path in edges.values() for place in path} | set(boxes), 2):
        assert a.layer != b.layer or abs(a.centre - b.centre) > (a.width + b.width) / 2
    for (source, box), path in edges.items():
        assert [place.layer for place in path] == list(range(boxes[source].layer, boxes[box].layer + 1))
