"""Prints estimates for each row of a GPU, from NVIDIA's compiler. It needs NVRTC, and no GPU."""

import argparse
import sys

from bench import pages
from bench.estimates import machine_code, report
from bench.gpu_rows import GPU_ROWS, rows_named


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.estimates", description=__doc__)
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--rows", nargs="+", default=[""], metavar="TEXT", help="only rows with such a name")
    chosen.add_argument("--update-docs", action="store_true", help="also refresh the table in docs/")
    options = parser.parse_args()
    for text in options.rows:
        if not rows_named([text]):
            parser.error(f"no row's name contains {text!r}. The rows are: {', '.join(GPU_ROWS)}")
    if options.update_docs and (report.lack_of_compiler() or not machine_code.find_disassembler()):
        sys.exit("--update-docs needs NVRTC and nvdisasm.")

    table = report.markdown(rows_named(options.rows))
    print(table, end="")
    if options.update_docs:
        pages.replace_section(pages.DOCS / "benchmarks.md", "bench.estimates", table)


if __name__ == "__main__":
    main()
