"""frit as a backend of PyTorch: `torch.compile(model, backend="frit")`, which needs no import of this."""

from frit._torch.backend import backend
from frit._torch.timing import Fallback, Profile, profile

__all__ = ["Fallback", "Profile", "backend", "profile"]
