"""Importing NetKet gives JAX a mesh and 64-bit types for good, so its cases run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from frameworks import need_installed


@pytest.mark.parametrize("devices, cases", [(1, "not devices"), (2, "devices")])
def test_cases(devices, cases):
    need_installed("netket")
    settings = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": f"--xla_force_host_platform_device_count={devices}"}
    settings["NUMBA_DISABLE_JIT"] = "1"  # which would take most of the time, on operators this small
    command = [sys.executable, "-m", "pytest", "--quiet", "-k", cases, Path(__file__).with_name("netket_cases.py")]
    subprocess.run(command, env=os.environ | settings, check=True)
