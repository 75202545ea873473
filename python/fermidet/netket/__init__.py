"""A sampler and a variational state for NetKet that take their ratios from tableaus.

With `netket.models.Slater2nd`, `JastrowSlater` or `JastrowPfaffian` as the model, use `MetropolisFermionHop` and
`MCState` from here in place of NetKet's. What they cannot serve goes through NetKet's own code, with one
`FallbackWarning`.
"""

from fermidet.netket._fallback import FallbackWarning
from fermidet.netket._models import JastrowPfaffian, JastrowSlater
from fermidet.netket._sampler import MetropolisFermionHop
from fermidet.netket._state import MCState

__all__ = ["FallbackWarning", "JastrowPfaffian", "JastrowSlater", "MCState", "MetropolisFermionHop"]
