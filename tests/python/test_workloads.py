"""The reference workloads against NumPy. The largest shapes shrink unless --full-size is given."""

import numpy as np
import pytest

import frit
from workloads import attention, operators, products, resnet
from workloads.case import Draw

pytestmark = pytest.mark.never_sampled


def each(cases):
    return pytest.mark.parametrize("case", list(cases), ids=lambda case: case.name)


@pytest.fixture
def arguments(case, request):
    return case.inputs(Draw(case.name, request.config.getoption("--full-size")))


def run_as_one_launch(case, arguments):
    function = frit.jit(case.function)
    results = function(*arguments)
    case.verify(arguments, results)
    report = function.explain(*arguments)
    # A call of cuBLASLt leaves its epilogue to a second launch. On Ascend, an operand that is no
    # matrix in memory is copied first.
    is_copied_first = "linalg.matmul" in report.kernels[-1].source and case.name.startswith("td_")
    assert len(report.kernels) in ((1, 2) if report.kernels[0].library or is_copied_first else (1,)), str(
        report
    )
    return results


@each(operators.cases())
def test_operator(case, arguments):
    run_as_one_launch(case, arguments)


@each(resnet.cases())
def test_resnet_kernel(case, arguments):
    run_as_one_launch(case, arguments)


@pytest.mark.every_target
@each(attention.cases())
def test_attention_with_and_without_stitching(case, arguments):
    stitched = run_as_one_launch(case, arguments)
    unstitched = frit.jit(case.function, fusion="basic")
    assert len(unstitched.explain(*arguments).kernels) > 1
    np.testing.assert_allclose(stitched, unstitched(*arguments), rtol=1e-3, atol=1e-3)


@each(products.cases())
def test_product(case, arguments):
    if "grad" in case.name:
        case.verify(arguments, frit.jit(case.function)(*arguments))
    else:
        run_as_one_launch(case, arguments)


@pytest.mark.slow_to_simulate
@each([*operators.cases(), *resnet.cases(), *attention.cases(), *products.cases()])
def test_under_the_polyhedral_scheduler(case, arguments):
    function = frit.jit(case.function, schedule="polyhedral")
    case.verify(arguments, function(*arguments))
    report = function.explain(*arguments)
    assert "isl chose" in str(report)
    assert "not applied" not in str(report)


@each(products.cases())
def test_product_in_eager_mode(case, arguments):
    case.verify(arguments, case.function(*map(frit.asarray, arguments)))
