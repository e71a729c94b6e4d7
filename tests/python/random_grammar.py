"""The grammar of `random_programs`. In a template, `$name` stands for one of that name's templates.

Two things are left out, in which NumPy breaks its own rules and frit keeps them: `a[:] = b` for vectors that
overlap with unequal strides, and `ufunc.at` into a read-only array.
"""

import re

#: The state that every program starts from. `x`, `y`, `box`, `items` and `table` are also parameters.
PRELUDE = """\
import collections, contextlib, dataclasses, functools, itertools, types
import numpy as np
from frit import grad, value_and_grad

foreign = functools.lru_cache(maxsize=0)  # A wrapper written in C, which caches nothing.
size, dtype = 4, np.float64
def vec(seed): return ((np.arange(size) * (seed % 5 + 1) + seed) % 7 - 2).astype(dtype)

class Base:
    shared, gain, level = vec(1), 2.0, 1
    def method(self, x, k=1): return x + self.v * k
    @classmethod
    def scaled(cls, x): return x * cls.gain
class Box(Base):
    def __init__(self, v, f=1.5, n=1): self.v, self.w, self.f, self.n = v, v + 1, f, n
    @property
    def prop(self): return self.w
    @prop.setter
    def prop(self, value): self.w = value; self.n += 1
    @functools.cached_property
    def cached(self): return self.v + 2
    def __call__(self, x): return x - self.v
    def __getitem__(self, key): return getattr(self, key)
    def __setitem__(self, key, value): setattr(self, key, value)
    def __enter__(self): self.n += 1; return self.v
    def __exit__(self, kind, error, traceback): log.append(kind is None); return self.n % 2 == 0
class Odd(Box):
    def method(self, x, k=1): return super().method(x, k) - 1
    def __getattr__(self, name):
        if name not in ("v", "extra"): raise AttributeError(name)
        return B
class Slots:
    __slots__ = ("v", "f", "n")
    def __init__(self, v): self.v, self.f, self.n = v, 0.5, 2
@dataclasses.dataclass
class Record:
    v: object
    f: float = 1.0
Pair = collections.namedtuple("Pair", "v f")

@contextlib.contextmanager
def doubled(owner):
    old, owner.f = owner.f, owner.f * 2
    try: yield owner.v
    finally: owner.f = old
def counting(v):
    for step in itertools.count():
        obj.n += 1
        yield v + step % 3
def loss(v, w): return (v * v * w).sum() * F
@foreign
def keep(value):
    log.append(value)
    return value
@foreign
def bump(v): v[0] += 1
@foreign
def run(function): return function()

def reset():
    global A, B, F, G, N, M, BASE, INDEX, obj, other, slots, record, pair, module, D, DD, L, Q, S, stream
    global x, y, box, items, table
    A, B, x, y, F, G, N = vec(2), vec(3), vec(4), vec(5), 0.5, 2.0, 1
    M, BASE, INDEX = np.stack([vec(i) for i in range(size)]), np.tile(vec(6), 2), np.arange(size)[::-1] // 2
    obj, other, box, slots = Box(vec(7)), Box(vec(8)), Box(vec(9)), Slots(vec(10))
    obj.child = other.child = types.SimpleNamespace(v=vec(11), f=1.0)
    record, pair, module = Record(vec(12)), Pair(vec(13), 1.5), types.ModuleType("settings")
    module.v, module.f, Base.shared = vec(14), 2.5, vec(1)
    D, table = {"v": vec(15), "f": 1.0, "n": 0}, {"v": vec(16), "f": 3.0, "n": 2}
    DD, S, stream = collections.defaultdict(int), {1, 2}, counting(vec(17))
    L, items, Q = [vec(18), vec(19)], [vec(20), vec(21)], collections.deque([vec(22)], maxlen=3)
    cell_v.cell_contents = vec(23)

cell_v, cell_f, cell_n = types.CellType(), types.CellType(1.5), types.CellType(0)
log, flag, mode, ticks, rng = [], True, "add", 0, np.random.default_rng(0)
np.random.seed(0)
reset()
"""

#: What can be read and assigned. Between calls, `cell_v` and its like are reached through their cells.
PLACES = {
    "vec_place": "A B x y cell_v obj.v obj.w other.v obj.prop obj['v'] obj.child.v obj.cached"
    " obj.shared Base.shared slots.v record.v module.v box.v D['v'] table['v'] L[0] L[-1]"
    " Q[0] items[0] M[0] M[:,1] vars(obj)['v'] globals()['A']",
    "float_place": "F G cell_f obj.f other.f box.f slots.f record.f module.f obj.child.f Base.gain"
    " obj.gain D['f'] table['f']",
    "int_place": "N cell_n obj.n other.n box.n slots.n Base.level obj.level D['n'] table['n'] DD['n']"
    " DD[N%3]",
    "owner": "obj other box",
    "list": "L items",
    "dict": "D table",
}


def _rules(text: str) -> dict[str, list[str]]:
    """Parses `name:` lines, each followed by templates that `|` starts. Further lines continue a template."""
    rules = {}
    for name, body in re.findall(r"^(\w+):(.*?)(?=^\w+:|\Z)", text, re.M | re.S):
        templates = re.split(r"\s\| ", body)[1:]
        rules[name] = [re.sub(r"\n {4}", "\n", template.strip()) for template in templates]
    return rules


#: The templates of `name_leaf` end the expansion of `name`.
EXPRESSIONS = _rules("""
digit: | 0 | 1 | 2 | 3
seed: | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 8 | 9
float: | 0.0 | 0.5 | 1.0 | 1.5 | 2.0 | -1.0 | 3.0 | -2.5
key: | 'extra' | 'extra' | 'more'
slice: | 1: | :2 | ::2 | -1: | 1:3
local: | a | b
target: | $vec_place | $vec_place | $local
vec_leaf: | $vec_place | $vec_place | $vec_place | $local | $local | x
vec:
  | $vec_leaf | $vec_leaf | ($vec + $vec) | ($vec - $vec) | ($vec + $num) | ($vec * $num_leaf)
  | ($vec * $vec % 5) | ($vec_leaf * $float_place) | ($vec_leaf + $int_place) | $vec[::-1] | abs($vec)
  | np.maximum($vec, $num) | np.where($mask, $vec, $num) | $vec.copy() | $rare_vec | $rare_vec
rare_vec:
  | $vec[INDEX] | np.cumsum($vec) | (M @ $vec % 5) | M.T[$digit] | M.sum(axis=0) | M[$int % 3] | pair.v
  | np.zeros(size) | np.ones_like($vec) | np.arange(size, dtype=float) | np.full(size, $num) | vec($seed)
  | np.array([$num] * size) | np.asarray($vec) | $vec.astype(float, copy=False) | $vec.reshape(-1) | $vec[:]
  | ($vec if $test else $vec) | getattr($owner, $key, $vec) | $dict.get($key, $vec) | BASE[1:size + 1]
  | sum($list, $vec) | sum(e * $num_leaf for e in $list) | [e + $vec_leaf for e in Q][-1]
  | np.stack($list).sum(0) | $owner.method($vec) | $owner.scaled($vec) | $owner($vec)
  | (lambda e, c=$num: e + c)($vec) | np.roll($vec, $int) | np.sort($vec)
  | np.concatenate([$vec[1:], $vec[:1]]) | np.clip($vec, -2, $num)
mask: | ($vec_leaf > $num_leaf) | ($vec_leaf < $vec_leaf) | ($vec_leaf % 2 == 0)
num_leaf: | $float_place | $float_place | $int_place | $float | $digit | rate | s
num:
  | $num_leaf | $num_leaf | $num_leaf | ($num + $num) | ($num_leaf * $num_leaf) | $vec.sum() | $vec.max()
  | $int | $vec_leaf[$digit] | float($vec[0]) | $rare_num
rare_num:
  | $vec.min().item() | $vec[$mask].sum() | max($num, $num) | abs($num) | ($num / 2) | pair.f
  | ($vec @ $vec % 7) | $dict.get('f', 1.0) | np.float64($num) | round($num) | ($num if $test else $num)
  | sum($vec.tolist())
int_leaf: | $int_place | $int_place | $digit | k | i
int:
  | $int_leaf | $int_leaf | $int_leaf | ($int + $int) | ($int % 3) | len($list) | len($dict) | len(S)
  | len(log) | int($vec.argmax()) | $vec_leaf.shape[0] | len($vec_leaf[$mask]) | int($mask.sum())
test_leaf: | flag | not flag | mode == 'add' | $int_place % 2 | $float_place > 1
test:
  | $test_leaf | $num > $num | $vec.sum() > 2 | $mask.any() | $key in $dict | hasattr($owner, $key)
  | $int in S | $vec_leaf is $vec_leaf | obj is $owner | isinstance($num, float) | $vec_leaf.dtype == float
  | $list | ($test and $test) | ($test or $test) | type($owner) is Box | isinstance($vec, np.ndarray)
value:
  | $vec | $vec | $num | $int | ($vec, $num) | [$vec_leaf, $vec] | {'v': $vec, 'n': $int} | Record($vec, $num)
result: | $vec + $vec | $vec * $num | ($vec - a, $value) | (a + b, s, i) | [$vec + b, $value] | $value
error:
  | IndexError | ZeroDivisionError | (KeyError, AttributeError) | ArithmeticError | ValueError | Exception
""")

#: The families of statements.
STATEMENTS = _rules("""
arithmetic: | $local = $vec | $local = $vec + $vec | s = $num | i = $int | a, b = b, $vec
stores:
  | $vec_place = $vec | $vec_place = $vec_place + $vec | $vec_place = $local = $vec + 1 | $float_place = $num
  | $vec_place, $vec_place = $vec_leaf, $vec_leaf | $int_place += 1 | $int_place = $int | $float_place += 0.5
  | $float_place *= -1 | $float_place = $vec.sum() | flag = not flag | $vec_place = $vec_leaf[::-1]
writes:
  | $target += $vec | $target -= $num | $target[$digit] = $num | $target[:] = +$vec
  | np.positive($vec, out=$target) | $target[$slice] += $num
  | $target[$mask] = $num | $target[1:] = $vec_leaf[:-1] | $target[INDEX] = $vec
  | np.add($vec, $num, out=$target) | np.add.at($target.__iadd__(0), INDEX, 1) | $target.fill($num)
  | $target[$int % 3] += 1 | $target %= 3 | M[$digit] = $vec | np.copyto($target, $vec) | $target.sort()
  | $target[$mask] *= 2 | BASE[$slice] += 1 | M.T[1] -= $vec
  | view = $target[$slice]
    $body
    view += 1
containers:
  | $list.append($vec) | $list.insert(0, $vec) | $list.reverse() | $list[:] = [$vec, $list[0]]
  | $list += [$vec] | Q.append($vec) | Q.appendleft($vec) | Q.rotate() | S.add($int) | S.discard($int)
  | S ^= {$digit} | $dict[$key] = $vec | $local = $dict.pop($key, $vec)
  | $local = $dict.setdefault($key, $vec) | $dict.update(v=$vec, f=$num) | DD[$int] += 1
  | log.append($value) | setattr($owner, $key, $vec) | vars($owner).pop($key, None) | log.extend($dict)
  | $dict = {**$dict, 'v': $vec} | $list = $list[::-1] | if len($list) > 2: $local = $list.pop()
  | if len(Q) > 1: $local = Q.popleft()
made_objects:
  | made = [$vec, $vec]
    $list = made
    $body
    made[0] = $vec
  | made = Box($vec, $num)
    made.child = obj.child
    $owner = made
    $body
    made.v += 1
  | made = {'v': $vec, 'f': $num, 'n': $int}
    log.append(made)
    made['self'] = made
  | $local = np.zeros(size)
    $vec_place = a
    b[$digit] = $num
  | $local = $vec + 1
    log.append((a[$slice], b))
    a += 1
  | slots = Slots($vec) | record = dataclasses.replace(record, v=$vec) | pair = pair._replace(v=$vec)
  | log.append(lambda: (a, s)) | log.append(functools.partial(loss, $vec)) | log.append(Box($vec).method)
draws:
  | $local = $vec + np.random.randint(0, 4, size) | $local = $vec * rng.integers(0, 3, size)
  | s = np.floor(rng.random() * 4) | i = int(rng.integers(3)) | rng.shuffle($target) | np.random.seed($digit)
  | $vec_place = rng.permutation($vec) | $local = $vec + np.floor(np.random.rand(size) * 3)
  | $local = $vec * np.random.default_rng($digit).integers(0, 3, size)
prints: | print($vec) | print('at', $num, $int) | print(f"{$num:.1f} {mode}") | print($value) | print($test)
branches:
  | if $test:
        $body
  | if $test:
        $body
    else:
        $body
  | if $test: return $vec + 1
  | match $int:
        case 0|1: a = $vec
        case _: b = $vec
loops:
  | for i in range($int % 3):
        $body
  | for $local in ($vec, $vec):
        $body
  | for i, $local in enumerate($list):
        if i > 2: break
        $body
  | for _ in range(3):
        if $test: continue
        $body
    else:
        $body
  | for name in $dict:
        log.append(name)
        if $test: $dict[$key] = a
  | for s in $vec[:2]:
        $body
  | fuel = iter((1, 1, 1))
    while $test and next(fuel, 0):
        $body
handlers:
  | try:
        $body
        $errors
        $body
    except $error:
        $body
  | try:
        $body
        $errors
    finally:
        $body
  | try:
        $errors
    except Exception as error:
        log.append(isinstance(error, LookupError))
    else:
        $body
  | with $owner as $local:
        $body
  | with $owner:
        $errors
  | with doubled($owner) as $local:
        $body
  | with contextlib.suppress(IndexError, ArithmeticError):
        $errors
        $body
errors:
  | $local = $vec[$vec_leaf.astype(int)] | s = $vec[$int] | $target[INDEX + $int_leaf] = $num
  | s = $list[$int][0] | s = 6 // $int | s = 3.0 % $float_place | $local = $dict[$key]
  | $local = $owner.extra | $vec[INDEX * $int_leaf] | if $test: raise ValueError($int)
  | if not $mask.any(): raise KeyError
  | with np.errstate(divide='raise', invalid='raise'):
        $local = np.floor($vec / $vec_leaf)
  | with np.errstate(all='raise'):
        $target += 1
        $local = 6 // $vec_leaf
closures:
  | def change(e):
        nonlocal a, s
        a, s = a + e, s + 1
        return a
    $body
    $local = change($vec) + change($vec)
  | def produce():
        try:
            yield $vec
            obj.n += 1
            yield $vec
        finally:
            log.append('closed')
    for $local in produce():
        $body
  | lazy = (e + $vec for e in ($vec, $vec))
    $local = next(lazy)
    $body
    $local = next(lazy, a)
  | $local = next(stream) | stream = counting($vec) | $list = [e + $num for e in $list]
  | $local = sum(f() for f in [lambda: $vec + j for j in range(2)])
  | $dict.update({name: $vec for name in ('v', 'extra')}) | $local = functools.reduce(np.add, map(abs, $list))
helpers:
  | $local = first($owner, $vec) | $local = first($owner, $vec, $int, rate=$num) | second($owner, $target)
  | $local = second(*($owner, $vec), **{'k': $int}) | $local = $owner.method($vec, k=$int)
  | $vec_place = functools.partial(first, $owner)($vec)
callbacks:
  | $local = $vec + hook($owner, $vec) | hook($owner, $target) | $local = keep($vec + 1) | keep($value)
  | bump($target) | $local = run(lambda: $vec) | run(lambda: $list.append($vec))
  | $local = np.apply_along_axis(lambda e: first(obj, e), 0, $vec)
  | def change():
        nonlocal a
        a = a + $vec
    run(change)
library:
  | $local = np.convolve($vec + 1, [1, 1], 'same') | s = np.polyval($vec, 2)
  | $vec_place = np.resize($vec, size) | i = len(np.unique($vec)) | np.put($target, [0], $num)
  | np.fill_diagonal(M, $num) | s = np.median($vec) | $local = np.lib.stride_tricks.as_strided($vec)
  | log.append($vec.tolist()) | np.place($target, $mask, [1])
  | $local = np.frombuffer(bytearray(np.asarray($vec + 1, float).tobytes()))
nested:
  | $local = inner($owner, $vec) | $local = jit(lambda e: e + $vec)($vec)
  | $local = grad(loss)($vec * 1.0, $vec) | s, $local = value_and_grad(loss)($vec * 1.0, $vec)
  | $vec_place = slope($vec * 1.0, $vec)
  | $target -= grad(lambda e: (e * $vec_leaf).sum() * $float_place)($vec * 1.0)
  | def counted(e):
        obj.n += 1
        return (e * e).sum() * obj.n
    $local = grad(counted)($vec * 1.0)
rewiring: | $rewire
""")

MUTATIONS = _rules("""
mutation: | $revalue | $revalue | $revalue | $alias | $alias | $rewire | $rewire | $retype
meddle: | $revalue | $alias | $rewire
revalue:
  | $vec_place = vec($seed) | $vec_place[...] = vec($seed) | $vec_place[$digit] += 1 | $float_place = $float
  | $float_place += 0.5 | $int_place = $digit | $int_place += 1 | flag = not flag | INDEX[$digit] = $seed - 3
  | np.random.seed($digit) | rng = np.random.default_rng($digit) | BASE += 1 | M[...] = M.T - 1
alias:
  | $vec_place = $vec_place | $vec_place = $vec_place | $vec_place = $vec_place[::-1]
  | $vec_place = $vec_place[:] | $vec_place, $vec_place = BASE[:size], BASE[1:size + 1]
  | $vec_place, $vec_place = BASE[::2], BASE[1::2] | $vec_place = M[:, $digit % size]
  | $vec_place = $vec_place.copy() | $vec_place, $vec_place = vec(1), vec(2)
rewire:
  | $owner = $owner | obj, other = other, obj | L = items | items = L | D = table | table = D
  | table = vars(obj) | $list = list($list) | $dict = dict($dict) | $list.append(vec($seed)) | del $list[1:]
  | Q.append(vec($seed)) | $dict[$key] = vec($seed) | $dict.pop($key, None) | $owner.extra = vec($seed)
  | vars($owner).pop($key, None) | $dict['v'] = $dict.pop('v') | S.add($digit) | S.clear() | DD.clear()
  | log.clear() | Base.extra = vec($seed) | vars($owner).pop('cached', None)
  | vars($owner).pop('gain', None) | Box.gain = $float | Box.shared = vec($seed) | $owner.__class__ = Odd
  | $owner.__class__ = Box | $owner.__dict__ = dict(vars($owner), v=vec($seed))
  | Box.method = lambda self, x, k=2: x * k - self.w | $owner.method = lambda x, k=0: x + k
  | Base.method.__defaults__ = ($digit,) | Box.__call__ = lambda self, x: x + self.f
  | Box.prop = property(lambda self: self.v + 1, lambda self, value: setattr(self, 'v', value))
  | Box.f = property(lambda self: 2.0, lambda self, value: log.append(value))
  | first.__code__ = second.__code__ | first, second = second, first | first.__defaults__ = ($digit,)
  | first.__kwdefaults__['rate'] = $float | loss.__code__ = (lambda v, w: (v * w).sum() * G).__code__
  | mode = 'sub' | globals()['abs'] = np.negative | globals().pop('abs', None)
  | DD.default_factory = lambda: 2
retype:
  | $vec_place = $vec_place.astype(np.int64) | $vec_place = $vec_place.astype(np.float64)
  | $vec_place = vec(1)[:1] | $float_place = $digit | $float_place = np.float64($float)
  | $float_place = np.array($float) | $int_place = True | $int_place = np.int64($digit)
  | $vec_place.flags.writeable = False | $vec_place.shape = (1, -1) | size = 5; reset() | size = 4; reset()
  | dtype = np.int64; reset() | dtype = np.float64; reset() | reset() | del $vec_place
  | $list = tuple($list) | $dict = collections.OrderedDict($dict) | Box.method = second
  | function.__defaults__ = ($digit,) | function.__kwdefaults__ = {'rate': $float}
  | function.__code__ = spare.__code__
argument: | x | y | vec($seed) | vec($seed) | $vec_place | $vec_place[::-1]
options: | $digit | $digit, rate=$float | rate=$float | k=$int_place | 1, rate=$float_place | *()
""")
