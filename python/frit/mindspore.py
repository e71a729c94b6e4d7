"""frit as the kernel compiler of MindSpore: `frit.mindspore.enable()`."""

from frit._mindspore.folder import Kernel
from frit._mindspore.hooks import enable, kernels

__all__ = ["Kernel", "enable", "kernels"]
