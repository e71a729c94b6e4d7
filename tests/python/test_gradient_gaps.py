"""An element that is left out adds exactly zero to a gradient, and a NaN that is not left out shows."""

import numpy as np
import pytest

import frit
from checks import BF16, F16, F32, check
from test_gradient_rules import OPS

FORMS = {
    "jit_of_grad": lambda f: frit.jit(frit.grad(f)),
    "eager": frit.grad,
    "grad_of_jit": lambda f: frit.grad(frit.jit(f)),
}
IN_EACH_FORM = pytest.mark.parametrize("grad", FORMS.values(), ids=FORMS)
GOOD = np.array([True, False, True, False])
PLACES = np.array([0, 2])


def overwritten(key):
    def function(y):
        y = y * 1
        y[key] = 7
        return y.sum()

    return function


def last_write_wins(y):
    result = frit.zeros(2)
    result[np.array([0, 1, 0, 1])] = y[np.array([1, 3, 0, 2])]
    return result.sum()


def greatest_at(y):
    result = frit.zeros(2)
    np.maximum.at(result, np.array([0, 0, 1, 1]), y)
    return result.sum()


#: Each is y[0] + y[2] for y = [2, 0, 4, 0].
SELECTIONS = {
    "where": lambda y: np.where(GOOD, y, 0).sum(),
    "where_not": lambda y: np.where(~GOOD, 0, y).sum(),
    "where=": lambda y: 2 * np.mean(y, where=GOOD),
    "mask": lambda y: y[y > 0].sum(),
    "slice": lambda y: y[::2].sum(),
    "elements": lambda y: y[0] + y[2],
    "column": lambda y: y.reshape(2, 2).T[0].sum(),
    "gather": lambda y: y[PLACES].sum(),
    "one_of_each_row": lambda y: np.take_along_axis(y.reshape(2, 2), np.zeros((2, 1), int), 1).sum(),
    "diagonal": lambda y: np.einsum("ii", y[np.array([[0, 1], [3, 2]])]),
    "maximum": lambda y: np.maximum(y, 1).sum(),
    "minimum": lambda y: -np.minimum(-1, -y).sum(),
    "clip": lambda y: np.clip(y, 1, 9).sum(),
    "relu": lambda y: frit.relu(y - 1).sum(),
    "max": lambda y: y.reshape(2, 2).max(1).sum(),
    "running_max": lambda y: np.maximum.accumulate(y).sum() / 2,
    "running_sum": lambda y: np.cumsum(y[np.array([0, 2, 1, 3])])[1],
    "maximum_at": greatest_at,
    "overwritten_slice": overwritten(slice(1, None, 2)),
    "overwritten_places": overwritten(PLACES + 1),
    "overwritten_mask": overwritten(~GOOD),
    "last_write_wins": last_write_wins,
}


@IN_EACH_FORM
@pytest.mark.parametrize("name", SELECTIONS)
def test_each_selection_stops_an_infinite_slope(name, grad):
    x = np.array([4.0, 0, 16, 0])
    gradient = grad(lambda x: SELECTIONS[name](np.sqrt(x)))
    check(gradient(x), np.array([1 / 4, 0, 1 / 8, 0]))
    check(grad(lambda x: gradient(x).sum())(x), np.array([-1 / 32, 0, -1 / 256, 0]))


@IN_EACH_FORM
def test_dropout_stops_an_infinite_slope(grad):
    key = frit.random.key(1)
    is_kept = frit.dropout(np.ones(40), 0.5, key=key) != 0
    gradient = grad(lambda x: frit.dropout(np.sqrt(x), 0.5, key=key).sum())(np.zeros(40))
    check(gradient, np.where(is_kept, np.inf, 0))


MORE_OPS = {
    "cumsum": (lambda x: np.cumsum(x, 1), (2, 6)),
    "cumprod": (lambda x: np.cumprod(x, 1), (2, 6)),
    "rows_of_layer_norm": (frit.layer_norm, (4, 5), (5,), (5,)),
    "rows_of_matmul": (frit.matmul, (5, 3), (3, 4)),
    "shared_weight": (frit.matmul, (4, 2, 3), (3, 4)),
}


@pytest.mark.parametrize("name", [*OPS, *MORE_OPS])
def test_a_nan_that_an_op_keeps_from_the_result_changes_no_derivative(name):
    function, *shapes = (OPS | MORE_OPS)[name]
    rng = np.random.default_rng(3)
    clean = [rng.uniform(0.2, 0.8, shape) for shape in shapes]
    result = frit.jit(function)(*clean)
    chosen = np.arange(result.size).reshape(result.shape) == min(1, result.size - 1)

    @frit.jit
    def loss(xs):
        return np.sin(np.where(chosen, function(*map(np.sinh, xs)), 0)).sum()

    gapped = [x.copy() for x in clean]
    for x in gapped:
        for index in np.ndindex(x.shape):
            before, x[index] = x[index], np.nan
            if loss(gapped) != loss(clean):
                x[index] = before

    @frit.jit
    def derivatives(xs):
        return frit.grad(loss)(xs), frit.grad(lambda xs: sum(g.sum() for g in frit.grad(loss)(xs)))(xs)

    for actual, expected in zip(derivatives(gapped), derivatives(clean), strict=True):
        for a, b in zip(actual, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-12, atol=0, equal_nan=False)


LOSSES = {
    "nansum": np.nansum,
    "nanmean": np.nanmean,
    "nanstd": np.nanstd,
    "nanmax": np.nanmax,
    "nanprod": np.nanprod,
    "nancumsum": lambda r: np.nancumsum(r)[-1],
    "nan_to_num": lambda r: np.nan_to_num(r).sum(),
    "fmax": lambda r: np.fmax(r, 0).sum(),
    "mask": lambda r: np.log(r[~np.isnan(r)]).mean(),
}


@IN_EACH_FORM
@pytest.mark.parametrize("name", LOSSES)
def test_a_model_is_fitted_as_if_rows_with_gaps_were_absent(name, grad):
    rng = np.random.default_rng(4)
    x, y, *weights = (rng.standard_normal(shape) for shape in [(9, 3), 9, (3, 4), 4])
    x[1, 2] = x[5] = y[7] = np.nan
    rows = [0, 2, 3, 4, 6, 8]

    def loss(weights, x, y):
        return LOSSES[name]((frit.gelu(frit.layer_norm(x @ weights[0])) @ weights[1] - y) ** 2)

    for function in (loss, lambda *args: (grad(loss)(*args)[0] ** 2).sum()):
        pairs = zip(grad(function)(weights, x, y), grad(function)(weights, x[rows], y[rows]), strict=True)
        for actual, expected in pairs:
            np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12, equal_nan=False)


@IN_EACH_FORM
@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_gaps_in_either_operand_of_a_batch_of_matmuls(dtype, grad):
    a, b = np.ones((2, 3, 4), dtype), np.ones((4, 5), dtype)
    a[1, 2, 0] = b[3, 1] = np.nan
    da, db = np.full(a.shape, 4, dtype), np.full(b.shape, 5, dtype)
    da[1, 2] = db[:, 1] = 0
    check(grad(lambda p: np.nansum(frit.matmul(*p)))([a, b]), [da, db])


@IN_EACH_FORM
def test_a_nan_that_reaches_the_result_shows(grad):
    x = np.array([-1.0, -1, 0, 4])
    first = np.array([True, False, True, True])
    # A cotangent that is zero by arithmetic leaves nothing out.
    check(grad(lambda x: np.where(first, 0 * np.sqrt(x), 0).sum())(x), np.array([np.nan, 0, np.nan, 0]))
    check(grad(lambda x: np.nansum(y := np.sqrt(x)) + y[1])(x), np.array([0, np.nan, np.inf, 0.25]))
    check(grad(lambda x: np.maximum(np.sqrt(x), 1).sum())(x), np.array([np.nan, np.nan, 0, 0.25]))
    rows = np.array([[np.nan, 1], [1, np.nan], [1, 1]])
    check(grad(lambda w: (rows @ w)[1:].sum())(np.ones(2)), np.array([2, np.nan]))


@pytest.mark.parametrize(
    "head",
    [
        lambda y, labels: frit.log_softmax(y)[np.arange(64), labels].sum(),
        lambda y, labels: (y[:, :8] * y[:, 8:]).sum(),
    ],
    ids=["one_class_of_each_row", "slices_that_cover"],
)
def test_a_selection_that_leaves_no_row_out_costs_the_matmul_nothing(head):
    x, w = np.ones((64, 32), F32), np.ones((32, 16), F32)
    report = frit.jit(frit.grad(lambda w, x, labels: head(x @ w, labels))).explain(w, x, np.zeros(64, int))
    assert "bool = max" not in str(report)
    assert "bitwise_or" not in str(report)


def test_the_reduction_of_a_mask_stays_out_of_a_large_matmul():
    x, g = np.ones((256, 784), F32), np.ones((256, 512), F32)
    gradient = frit.jit(frit.grad(lambda w, x, g: np.where(g > 0, (x @ w) * g, 0).sum()))
    kernels = str(gradient.explain(np.ones((784, 512), F32), x, g)).split("\nkernel ")
    assert not any("= matmul" in kernel and "= max" in kernel for kernel in kernels)
