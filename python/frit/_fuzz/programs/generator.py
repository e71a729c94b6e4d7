"""The program of a seed."""

from dataclasses import replace

from frit._base import checks
from frit._fuzz.dice import Dice
from frit._fuzz.programs import arguments
from frit._fuzz.programs.control import Blocks
from frit._fuzz.programs.program import Program, lines, source, words
from frit._fuzz.programs.rehearsal import MOST_LINES, rehearse

#: The most lines that a call runs, unless it has large arrays.
_HOST_LINES, _DEVICE_LINES = 4000, 250
_COLLECTIONS = {"log": "[]", "table": "{}", "huge": "1"}


def _draw(dice: Dice, device: str, has_large: bool, is_hazardous: bool, is_compilable: bool) -> Program:
    is_on_host = device == checks.CPU
    reals, integers = ("s0", "s1", "s2")[: dice.randint(1, 3)], ("k0", "k1")[: dice.randint(1, 2)]
    writer = Blocks(dice, arguments.names(has_large), is_on_host, iter(range(3, 10**6)))
    writer.hazards, writer.uncompilables = 3 * is_hazardous, 4 * (not is_compilable)

    of_numpy = ["np.float32(0.5)", "np.float64(1)"] * is_on_host
    start = [f"{s} = {dice.of('0', '0', '0.0', '0.0', '1.5', 'alpha', 'x[0]', *of_numpy)}" for s in reals]
    start += [f"{k} = {dice.of('0', '0', '1', 't', 'p[0]', *['np.int32(2)'] * is_on_host)}" for k in integers]
    writer.names = replace(writer.names, reals=reals, integers=integers)
    helpers = [each for _ in range(dice.of(0, 0, 0, 1, 1, 2)) for each in writer.helper()]
    before, after = (dice.of(0, 0, 1, 2), dice.of(0, 0, 1)) if is_on_host else (dice.of(0, 0, 1), 0)
    body = (writer.block(before) if before else ()) + writer.loop() + (writer.block(after) if after else ())

    used = words(source(body))
    collections = {name: empty for name, empty in _COLLECTIONS.items() if name in used}
    extents = ["n = len(x)", "m = a.shape[1]", *["size = len(u)", "rows, columns = g.shape"] * has_large]
    start += [f"{name} = {empty}" for name, empty in collections.items()]
    vectors = [each.name for each in writer.names.vectors if each.contents == "real"]
    return Program(
        tuple(helpers),
        lines(*extents, *start) + body,
        (*reals, *integers, *collections, *vectors, *["g"] * has_large),
        arguments.draw(dice, not device.startswith("ascend"), is_on_host),
        arguments.calls(dice, is_on_host),
        device,
    )


def generate(seed: int, device: str = checks.CPU, threads: int | None = None) -> Program:
    """Draws programs until one is quick in plain NumPy, and raises if and only if this seed's is to.

    None raises on an accelerator, which reports a bad index only later.
    """
    dice, is_on_host = Dice(seed), device == checks.CPU
    raises, is_compilable = is_on_host and dice.one_in(7), not (is_on_host and dice.one_in(8))
    has_large, may_overflow = dice.one_in(6 if is_on_host else 20), dice.one_in(10)
    drawn_threads = dice.of(1, 2, 3)
    most_lines = _DEVICE_LINES if not is_on_host else MOST_LINES if has_large else _HOST_LINES
    while True:
        program = _draw(dice, device, has_large, raises, is_compilable)
        rehearsal = rehearse(program, most_lines)
        if rehearsal and rehearsal.raises == raises and (rehearsal.is_finite or may_overflow):
            return replace(program, threads=threads or drawn_threads)
