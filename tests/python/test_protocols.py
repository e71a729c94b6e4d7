"""Other libraries' objects beside an `Array`: NumPy's overrides, buffers, and DLPack on the CPU."""

import array
import ctypes
import fractions

import dask.array
import numpy as np
import pytest

import frit
from checks import check
from producer import Producer

X = np.arange(3.0)


class Overrider:
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return "overridden"


class Subclass(Overrider, np.ndarray):
    def __radd__(self, other):
        return np.add(other, self)


class OptsOut(list):
    __array_ufunc__ = None

    def __radd__(self, other):
        return "reflected"


def test_other_overrides_get_their_turn():
    x = frit.asarray(X)
    assert np.add(x, Overrider()) == np.exp(x, out=(Overrider(),)) == x + X.view(Subclass) == "overridden"
    assert x + OptsOut([1, 2, 3]) == "reflected"
    lazy = np.add(x, dask.array.ones(3))
    assert isinstance(lazy, dask.array.Array)
    check(lazy.compute(), X + 1)


def test_equality_with_any_object_is_elementwise():
    check(frit.asarray(X) == fractions.Fraction(1), X == 1)


def test_like_makes_an_array():
    x = frit.asarray(X)
    for make in (np.zeros, np.ones, np.eye, np.arange, np.tri, np.asarray):
        made = make(3, like=x)
        assert isinstance(made, frit.Array)
        check(made, make(3))
    check(np.fromiter(range(2), np.int8, like=x), np.int8([0, 1]))


@pytest.mark.parametrize("make", [lambda: array.array("f", [1, 2]), lambda: (ctypes.c_float * 2)(1, 2)])
def test_any_buffer_is_shared_or_refused(make):
    buffer = make()
    frit.asarray(buffer, copy=False)[0] = 5
    frit.asarray(buffer, copy=True)[1] = 5
    assert list(buffer) == [5, 2]
    check(frit.asarray(buffer, frit.float64), np.array([5.0, 2.0]))
    with pytest.raises(ValueError, match="copy"):
        frit.asarray(memoryview(buffer), frit.float64, copy=False)


class Computed:
    def __array__(self, dtype=None, copy=None):
        return np.array([1.0, 2.0], dtype, copy=copy)


class Copier(Producer):
    def __dlpack__(self, copy=None, **options):
        return self.array.__dlpack__(copy=True, **options)


class Negated(Producer):
    """As a PyTorch tensor whose negation is put off."""

    def is_neg(self):
        return True

    def resolve_neg(self):
        return Producer(-self.array)


@pytest.mark.parametrize("x", [Computed(), Copier(X), Negated(X)])
def test_copy_false_never_copies(x):
    frit.asarray(x)[0] = 9
    with pytest.raises(ValueError, match="copy"):
        frit.asarray(x, copy=False)


@pytest.mark.parametrize("x", [Copier(X), Negated(X)])
def test_a_write_into_a_producers_copy_is_not_lost_in_silence(x):
    with pytest.raises(ValueError, match="read-only"):
        frit.jit(lambda x: x.fill(1))(x)


def test_a_lazy_negation_is_applied():
    check(frit.jit(lambda x: x * 2)(Negated(X)), X * -2)


class Remote(Producer):
    def __dlpack__(self, dl_device=None, copy=None, **options):
        if dl_device != (1, 0) or copy is False:
            raise BufferError("the elements are on another device")
        return self.array.__dlpack__(copy=True, **options)

    def __dlpack_device__(self):
        return 10, 0


def test_any_device_can_send_a_copy_to_the_cpu():
    check(frit.from_dlpack(Remote(X), device="cpu"), X)
    for options in ({}, {"device": "cpu", "copy": False}):
        with pytest.raises(BufferError):
            frit.from_dlpack(Remote(X), **options)


class Unversioned(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class Immutable(bytes):
    def __dlpack__(self, stream=None):
        return np.array(list(self), np.uint8).__dlpack__()


def test_a_capsule_without_a_version_is_writable_unless_its_producer_is_not():
    x = X.copy()
    frit.from_dlpack(Unversioned(x), copy=False)[0] = 7
    assert x[0] == 7
    with pytest.raises(ValueError, match="read-only"):
        frit.from_dlpack(Immutable(b"ab"))[0] = 7


def test_a_consumer_without_a_version_gets_a_copy_of_read_only_memory():
    x = frit.broadcast_to(frit.asarray(X), 3)
    check(received := np.from_dlpack(Unversioned(x)), X)
    assert not np.shares_memory(received, X)
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__(copy=False)


def test_the_advice_for_a_masked_array_keeps_the_mask():
    with pytest.raises(frit.UnsupportedError, match=r"filled.*getmaskarray"):
        frit.mean(np.ma.masked_equal(X, 1))
