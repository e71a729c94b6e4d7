"""Random numbers: their exact streams, which no release may change, and their distributions."""

import ml_dtypes
import numpy as np
import pytest
import scipy.stats

import frit
from checks import F32, F64, FLOATS, LAYOUTS, LEVELS, check, sample, widened, within_roundings
from frit._fuzz import philox

KEY = np.uint32([0x89ABCDEF, 0x01234567])


@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [
        ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
        (
            [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
            [0xA4093822, 0x299F31D0],
            [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
        ),
    ],
)
def test_the_reference_gives_the_known_answers_of_philox(counter, key, words):
    check(philox.block(counter, key), np.uint32(words))


def test_keys_and_their_splits():
    check(frit.random.key(0x0123456789ABCDEF), KEY)
    check(frit.random.split(KEY, 19), philox.words(KEY, (19, 2), stream=4))


@pytest.mark.every_target
@pytest.mark.parametrize("shape", [(), (3,), (67,), (5, 7, 9), (37, 128), (1031, 263)], ids=str)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_uniform_stream(dtype, shape):
    want = philox.fractions(KEY, shape, ml_dtypes.finfo(dtype).nmant + 1)
    check(frit.random.uniform(KEY, shape, dtype), want.astype(dtype))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normal_stream(dtype):
    bits, second = (53, 2) if dtype == F64 else (24, 1)
    radius = np.sqrt(-2 * np.log(1 - philox.fractions(KEY, (37, 67), bits)))
    value = radius * np.cos(2 * np.pi * philox.fractions(KEY, (37, 67), bits, second))
    check(frit.random.normal(KEY, (37, 67), dtype), within_roundings(value, radius, dtype))


@pytest.mark.parametrize(("dtype", "bits"), [(F32, 24), (F64, 53)], ids=str)
def test_bernoulli_stream(dtype, bits):
    chances = np.linspace(0, 1, 67, dtype=dtype)
    check(frit.random.bernoulli(KEY, chances, (37, 67)), philox.fractions(KEY, (37, 67), bits) < chances)


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
@pytest.mark.parametrize(("name", "law"), [("uniform", "uniform"), ("normal", "norm")])
def test_draws_follow_their_law_and_are_uncorrelated(name, law, dtype):
    count = 200_000
    first, second = (getattr(frit.random, name)(key, (count,), dtype) for key in frit.random.split(KEY))
    assert scipy.stats.kstest(first, law).pvalue > 1e-3
    for other in (second, np.roll(first, 1), np.roll(first, 4)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / np.sqrt(count)


VIEWS = {
    "broadcast": lambda r: np.broadcast_to(r[0], (4, r.shape[1])),
    "transposed": lambda r: r.T,
    "sliced": lambda r: r[1::2, 3:],
    "strided": lambda r: r[:, ::-3],
    "regrouped": lambda r: r.T.reshape(r.shape),
    "padded": lambda r: np.pad(r, 3),
    "reduced": lambda r: r - r.max(axis=0) * r.min(axis=1, keepdims=True),
}


@pytest.mark.parametrize("fusion", LEVELS)
@pytest.mark.parametrize("name", VIEWS)
def test_f4_a_draw_is_the_same_however_it_is_read(name, fusion):
    compiled = frit.jit(lambda key, shape: VIEWS[name](frit.random.uniform(key, shape)), fusion=fusion)
    for shape in ((37, 67), (24, 64)):
        check(compiled(KEY, shape), VIEWS[name](philox.fractions(KEY, shape).astype(F32)))


def test_a_draw_has_64_bit_indices():
    first = 2**34 + 4 * 5
    got = frit.jit(lambda key: frit.random.uniform(key, (2**35,))[first : first + 68] + 0)(KEY)
    words = philox.block((5 + np.arange(17), 1, 0, 0), KEY).ravel()
    check(got, ((words >> 8) * 2.0**-24).astype(F32))


def test_f4_a_new_key_draws_afresh_without_compiling():
    draws = frit.jit(lambda a, b: (frit.random.uniform(a, (67,)), frit.random.uniform(b, (67,))))
    draws(KEY, KEY)
    keys, before = [frit.random.key(seed) for seed in (1, 2)], frit.cache_info().compiles
    check(draws(*keys), [philox.fractions(key, (67,)).astype(F32) for key in keys])
    assert frit.cache_info().compiles == before


def dropped(x, rate):
    kept = philox.kept(KEY, x.shape, rate)
    value = np.where(kept, widened(x) / (1 - rate), 0)
    return within_roundings(value, value, x.dtype)


@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 0.999, 1])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_dropout(dtype, rate):
    x = sample((131, 263), dtype)
    result = frit.dropout(x, rate, key=KEY)
    check(result, dropped(x, rate))
    assert np.mean(result == 0) == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize("fusion", LEVELS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_dropout_numbers_elements_in_logical_order(layout, fusion):
    x = LAYOUTS[layout](sample((37, 67)))
    check(frit.jit(lambda x, key: frit.dropout(x, 0.3, key=key), fusion=fusion)(x, KEY), dropped(x, 0.3))


def test_dropout_zeroes_nan_and_infinity_too():
    x = np.resize(np.float32([np.nan, np.inf]), 67)
    check(frit.dropout(x, 0.5, key=KEY), np.where(philox.kept(KEY, x.shape, 0.5), x, 0))
    check(frit.dropout(x, 0.5, key=KEY, training=False), x)
