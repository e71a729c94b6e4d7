"""A manual schedule for any kernel, to check the way from a report through edits and JSON to code."""

import json
import random
from collections.abc import Iterator

from frit import _core, _errors
from frit._core import Schedule


def _edits(section: Schedule, rng: random.Random) -> Iterator[Schedule]:
    """Legal edits of a section. They leave most loops alone, so that a large kernel still runs quickly."""
    (described,) = json.loads(section.to_json())["kernels"]
    choices = [
        (edit, f"i{axis}", amount)
        for axis, extent in enumerate(described.get("extents", []))
        for edit, amount in (
            (section.split, extent // 3 + 1),
            (section.parallel, extent // 5 + 1),
            (section.unroll, 2),
            (section.vectorize, 4),
        )
    ]
    rng.shuffle(choices)
    for edit, axis, amount in choices:
        try:
            if (changed := edit(axis, amount)) != section:
                _core.check_legal(changed)
                yield changed
        except _errors.ScheduleError:
            continue


def edited(schedule: Schedule, seed: str) -> tuple[list[Schedule], int]:
    """Each section, with one edit if any is legal, and how many have one."""
    rng, sections, count = random.Random(seed), [], 0
    for section in schedule.sections:
        chosen = next(_edits(section, rng), section)
        count += chosen is not section
        sections.append(Schedule.from_json(chosen.to_json()))
    return sections, count
