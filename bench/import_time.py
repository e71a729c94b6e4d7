"""How long `import frit` takes in a process that has imported NumPy: python -m bench.import_time"""

import os
import statistics
import subprocess
import sys
import tempfile

_RUNS = 15
_SCRIPT = """
from time import perf_counter as now
start = now(); import numpy; middle = now(); import frit
print(middle - start, now() - middle)
"""


def main() -> None:
    # An installed package has its bytecode, so the first run writes that to a folder of its own.
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        runs = [
            subprocess.check_output([sys.executable, "-c", _SCRIPT], env=variables) for _ in range(_RUNS + 1)
        ]
    numpy, frit = (statistics.median(float(run.split()[i]) for run in runs[1:]) for i in (0, 1))
    print(f"NumPy takes {numpy * 1e3:.0f} ms, and frit adds {frit * 1e3:.0f} ms, or {frit / numpy:.0%}")


if __name__ == "__main__":
    main()
