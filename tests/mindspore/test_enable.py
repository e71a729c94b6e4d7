"""Which compiler gets a kernel, in each order of events."""

import pathlib
import re

import numpy as np

X = np.arange(5, dtype=np.float32)
PAGE = pathlib.Path(__file__).resolve().parents[2] / "docs" / "mindspore.md"


def polynomial(before="", after=""):
    return f"""
        import os, frit
        {before}
        import graphs
        {after or "graphs.fuse()"}
        result = graphs.polynomial().tolist(), graphs.compilers()
    """


def by(compiler):
    return (X * X + X).tolist(), [("Mul", compiler)]


ENABLE = "frit.mindspore.enable()"


def test_the_samples_of_the_page(run):
    source = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    _, printed = run(f"{source}\nresult = None")
    assert re.search(r"^Fused_\w+ frit", printed, re.MULTILINE)


def test_enable_twice_after_the_context_with_no_c_compiler(run):
    result, printed = run(polynomial(after=f"graphs.fuse(); {ENABLE}; {ENABLE}"), PATH="")
    assert result == by("frit")
    assert "frit:" not in printed


def test_each_process_gets_its_own_compiler_from_one_folder(run):
    later_choice = "os.makedirs('a b', exist_ok=True); graphs.fuse(compile_cache_path='a b')"
    assert run(polynomial(), MS_COMPILER_CACHE_PATH="a b")[0] == by("akg")
    assert run(polynomial(ENABLE, later_choice))[0] == by("frit")
    assert run(polynomial(), MS_COMPILER_CACHE_PATH="a b")[0] == by("akg")
    assert run(polynomial(ENABLE, "os.chdir('a b'); graphs.fuse()"))[0] == by("frit")


def test_the_kernels_of_a_killed_process_serve_any_other(run):
    never_tidies = "graphs.fuse(); graphs.polynomial(); import atexit; atexit.register(os._exit, 0)"
    assert run(polynomial(ENABLE, never_tidies))[0] == by("frit")
    assert run(polynomial())[0] == by("frit")


def test_enable_after_a_fused_graph_warns_and_changes_nothing(run):
    late = f"graphs.fuse(); graphs.polynomial(); {ENABLE}"
    result, printed = run(polynomial(after=late))
    assert result == by("akg")
    assert re.search(r"script.py:\d+: RuntimeWarning: frit.mindspore.enable\(\) does nothing", printed)


def test_a_kernel_that_frit_refuses_goes_to_akg_once(run):
    source = f"""
        import frit, graphs
        {ENABLE}
        graphs.fuse()
        result = graphs.with_custom(), graphs.compilers(), frit.mindspore.kernels()[0].reason
    """
    for is_first in True, False:
        (values, compilers, reason), printed = run(source)
        np.testing.assert_array_equal(values, 2 * X * X + X)
        assert compilers == [("Custom", "akg"), ("Mul", "frit")]
        assert "Custom is not supported" in reason
        assert (f"goes to AKG: {reason}" in printed) == is_first


def test_without_decorator_only_the_graph_that_needs_akg_fails(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.modules['decorator'] = None")
    source = f"""
        import os, pytest, frit, graphs
        os.environ["PYTHONPATH"] = "site"
        {ENABLE}
        graphs.fuse()
        with pytest.raises(RuntimeError):
            graphs.with_custom()
        result = graphs.polynomial(graphs.X[:4])
    """
    result, printed = run(source)
    np.testing.assert_array_equal(result, (X * X + X)[:4])
    assert "pip install decorator" in printed


def test_dtypes_sizes_stores_and_jit(run):
    source = f"""
        import frit, graphs, mindspore as ms, numpy as np
        {ENABLE}
        graphs.fuse()
        dtypes = ms.float16, ms.bfloat16, ms.float64, ms.int8, ms.int64
        result = {{str(dtype): graphs.polynomial(dtype=dtype) for dtype in dtypes}}
        result |= {{size: graphs.polynomial(np.full(size, 3, "f")) for size in (30_000, 5 << 20)}}
        accumulator = graphs.Accumulator()
        result["returned"] = accumulator(ms.Tensor(graphs.X)).asnumpy()
        result["stored"] = accumulator.total.asnumpy()

        @ms.jit
        def cubed(x):
            return x * x * x

        result["jit"] = cubed(ms.Tensor(graphs.X)).asnumpy()
        result["compilers"] = graphs.compilers()
    """
    result, _ = run(source)
    for dtype in "Float16", "BFloat16", "Float64", "Int8", "Int64":
        np.testing.assert_array_equal(result[dtype], X * X + X)
    for size in 30_000, 5 << 20:
        np.testing.assert_array_equal(result[size], np.full(size, 12))
    np.testing.assert_array_equal(result["stored"], X + 4)
    np.testing.assert_array_equal(result["returned"], X + 4)
    np.testing.assert_array_equal(result["jit"], X**3)
    assert len(result["compilers"]) >= 9
    assert {compiler for _, compiler in result["compilers"]} == {"frit"}


def test_a_failed_launch_raises_before_its_result_can_be_used(run):
    source = f"""
        import os, pytest, frit, graphs
        {ENABLE}
        graphs.fuse()
        graphs.polynomial()
        os.environ["FRIT_CPU_TARGET"] = "nonsense"  # The server has started, and does not see it.
        used = []
        with pytest.raises(RuntimeError, match="frit could not run MindSpore's kernel Fused_Mul.*nonsense"):
            used.append(graphs.polynomial(graphs.X[:4]))
        del os.environ["FRIT_CPU_TARGET"]
        result = used, graphs.polynomial(graphs.X[:4]).tolist()
    """
    assert run(source)[0] == ([], (X * X + X)[:4].tolist())
