import os

import pytest

# Tests count compiles, and must leave the user's cache alone.
os.environ["FRIT_CACHE_DIR"] = ""

pytest.register_assert_rewrite("each_op", "compiling")

import torch  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--pretrained", action="store_true", help="also download and check full-size models")


@pytest.fixture(autouse=True)
def _fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)
