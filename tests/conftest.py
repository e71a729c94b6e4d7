"""pytest looks here for options before it knows which words of its command line are paths."""


def pytest_addoption(parser):
    parser.addoption("--full-size", action="store_true", help="run the workloads at their true shapes")
    parser.addoption(
        "--device", choices=("cpu", "cuda", "ascend"), default="cpu", help="where the kernels under test run"
    )
    parser.addoption("--sample", action="store_true", help="run one case of each test of kernels")
