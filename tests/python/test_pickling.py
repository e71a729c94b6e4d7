"""Jitted functions in other processes."""

import multiprocessing
import pathlib
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import cloudpickle
import dask.array
import numpy as np

import frit

X = np.arange(24, dtype=np.float32).reshape(6, 4)


@frit.jit
def centred(x):
    return x - x.mean(axis=1, keepdims=True)


def scaled(x, by):
    return np.exp(x) * len(by)


def test_a_function_under_another_name_keeps_its_options():
    jitted = frit.jit(scaled, fusion="none", static_argnames=iter(["by"]))
    restored = pickle.loads(pickle.dumps(jitted))
    by = frozenset("abc")
    assert np.array_equal(restored(X, by), jitted(X, by))
    assert len(restored.explain(X, by).kernels) == 2


def test_a_spawned_worker_runs_a_jitted_function_of_the_main_script(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing, frit, numpy as np
@frit.jit
def double(x):
    return x * 2
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(double, [np.ones(2)]).get(60).tolist() == [2, 2]
""")
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)


def test_cloudpickle_takes_a_closure_with_its_arrays():
    weights = X.T.copy()
    restored = pickle.loads(cloudpickle.dumps(frit.jit(lambda x: x @ weights)))
    assert np.array_equal(restored(X), X @ weights)


def test_a_process_pool_runs_jitted_functions():
    renamed = frit.jit(scaled)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert np.array_equal(pool.submit(centred, X).result(), centred(X))
        assert np.array_equal(pool.submit(renamed, X, "ab").result(), renamed(X, "ab"))


def test_dask_maps_a_jitted_function_over_blocks():
    blocks = dask.array.from_array(X, chunks=(4, 4))
    assert np.array_equal(blocks.map_blocks(centred).compute(scheduler="threads"), centred(X))
    doubled = blocks.map_blocks(frit.jit(lambda x: x * 2))
    assert np.array_equal(doubled.compute(scheduler="processes", num_workers=1), X * 2)


def test_a_function_of_the_main_script_reaches_a_process_that_lacks_it():
    sender = """
import pickle, sys, cloudpickle, frit
@frit.jit
def power(x, n=3):
    return x if n == 1 else x * power(x, n - 1)
assert pickle.loads(pickle.dumps(power)) is power
sys.stdout.buffer.write(cloudpickle.dumps(power))
"""
    sent = subprocess.run([sys.executable, "-c", sender], check=True, stdout=subprocess.PIPE).stdout
    assert np.array_equal(pickle.loads(sent)(X), X * X * X)


def test_pickles_of_version_0_1_still_load():
    stored = pathlib.Path(__file__).with_name("stored") / "objects-0.1.pickle"
    array, softmax, negating_composite, tuning = pickle.loads(stored.read_bytes())
    assert (type(array), array.tolist()) == (frit.Array, [1.0, 2.0])
    assert np.array_equal(softmax(X), frit.jit(frit.softmax, fusion="none")(X))
    assert np.array_equal(negating_composite(X[0, :3])[0], -X[0, :3])
    assert tuning.seconds == 3
