"""The arguments of a random program, as the text that makes them."""

from frit._fuzz.dice import Dice
from frit._fuzz.programs.names import Counter, Matrix, Names, Vector
from frit._fuzz.programs.program import Call

_VECTORS = (
    Vector("x", "n", "real"),
    Vector("y", "n", "real"),
    Vector("w", "n", "whole"),
    Vector("p", "n", "index"),
    Vector("c", "n", "count"),
)
_MATRICES = Matrix("a", "n", "m", "real"), Matrix("q", "n", "m", "whole")
_LARGE_VECTORS = Vector("u", "size", "real"), Vector("v", "size", "real")
_LARGE_MATRIX = Matrix("g", "rows", "columns", "real")

_NORMAL, _WHOLE = "rng.normal(size={})", "rng.integers(-4, 5, {})"
_INDICES = "rng.integers(0, max(n, 1), {})", "(rng.permutation({}) % max(n, 1))"


def names(has_large: bool) -> Names:
    return Names(
        _VECTORS + _LARGE_VECTORS * has_large,
        _MATRICES + (_LARGE_MATRIX,) * has_large,
        counters=(Counter("t"),),
        constants=("alpha",),
    )


def _placed(name: str, draw: str, shape: str, dtype: str) -> str:
    return f'place("{name}", {draw.format(shape)}.astype(np.{dtype}))'


def _vector(dice: Dice, name: str, draw: str, n: str, dtype: str) -> str:
    views = [(n, "")] * 7 + [(f"2 * {n}", "[::2]"), (n, "[::-1]"), (f"{n} + 2", "[1:-1]")]
    shape, view = dice.choice(views)
    return _placed(name, draw, shape, dtype) + view


def _matrix(dice: Dice, name: str, draw: str, n: str, m: str, dtype: str) -> str:
    views = [(f"({n}, {m})", "")] * 4 + [(f"({m}, {n})", ".T"), (f"({n} + 1, 2 * {m})", "[1:, ::2]")]
    shape, view = dice.choice(views)
    return _placed(name, draw, shape, dtype) + view


def _pair(dice: Dice, first: str, second: str, n: str, dtypes: list[str]) -> dict[str, str]:
    """Two real vectors, which now and then share memory."""
    if not dice.one_in(6):
        return {name: _vector(dice, name, _NORMAL, n, dice.choice(dtypes)) for name in (first, second)}
    both = first + second
    views = dice.of(("[1:]", "[:-1]"), ("[:-1]", "[1:]"), ("[1:]", "[1:]"), ("[1:]", "[:0:-1]"))
    memory = _placed(both, _NORMAL, f"{n} + 1", dtypes[0])
    return {both: memory, first: both + views[0], second: both + views[1]}


def draw(dice: Dice, has_float64: bool, is_on_host: bool) -> dict[str, str]:
    """`place(name, values)` gives an array in the memory that the call is to use."""
    reals = dice.of(["float64"], ["float64"], ["float32"], ["float64", "float32"])
    reals = reals if has_float64 else ["float32"]
    integer = dice.of("int64", "int64", "int32")
    whole = dice.of(*reals, *reals, integer)
    made = {
        "a": _matrix(dice, "a", _NORMAL, "n", "m", dice.choice(reals)),
        "q": _matrix(dice, "q", _WHOLE, "n", "m", whole),
        **_pair(dice, "x", "y", "n", reals),
        "w": "q[:, -1]" if dice.one_in(15) else _vector(dice, "w", _WHOLE, "n", whole),
        "p": _vector(dice, "p", dice.choice(_INDICES), "n", integer),
        "c": _vector(dice, "c", "rng.integers(-20, 50, {})", "n", dice.of("int64", integer)),
        **_pair(dice, "u", "v", "(20_001 + 37 * n)", reals),
        "g": _matrix(dice, "g", _NORMAL, "150 + n", "140 + m", dice.choice(reals)),
        "rough": f'place("rough", np.ones(n, np.{reals[0]}))',
        "t": dice.of("t", "t", "t", "np.int64(t)") if is_on_host else "t",
        "alpha": dice.of("seed % 16 / 8", "0.3", "np.float32(seed % 7 / 3)" if is_on_host else "seed % 3"),
    }
    if dice.one_in(15):
        made["y"] = "a[:, 0]"
    return made


def calls(dice: Dice, is_on_host: bool) -> tuple[Call, ...]:
    """Most loops are too long to unroll. A later call often keeps an earlier one's lengths or trips."""
    most = 40 if is_on_host else 20

    def trips(*few: int) -> int:
        return dice.choice(few) if dice.one_in(8) else dice.randint(17, most)

    drawn: list[Call] = []
    for _ in range(dice.of(2, 3) if is_on_host else 2):
        n, m, t = trips(0, 1, 1, 2, 2, 2), dice.of(1, 2, 3, 5, 8, 17, 19), trips(0, 1, 2)
        if drawn and dice.one_in(3):
            n, m = drawn[-1][1:3]
        if drawn and dice.one_in(4):
            t = drawn[-1][3]
        drawn.append((dice.randrange(1000), n, m, t))
    return tuple(drawn)
