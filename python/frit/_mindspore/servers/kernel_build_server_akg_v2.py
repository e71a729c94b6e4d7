"""Kernels with run-time shapes have a server and a calling convention of their own, and stay MindSpore's."""

import runpy

if __name__ == "__main__":
    runpy.run_module("mindspore._extends.remote.kernel_build_server_akg_v2", run_name="__main__")
