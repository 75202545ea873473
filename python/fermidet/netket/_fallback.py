"""Telling the user what is left to NetKet."""

import functools
import warnings


class FallbackWarning(UserWarning):
    """Something goes through NetKet's own code. Its results are NetKet's, and so is its speed."""

    __module__ = "fermidet.netket"


@functools.cache
def fall_back(what: str) -> None:
    """Warns once in a process for each cause."""
    warnings.warn(f"fermidet cannot serve {what}, so NetKet's own, slower code does", FallbackWarning, stacklevel=2)
