"""Holds the engine's declarations against the headers of ROCm 6 or 7, where one is installed."""

import os
import subprocess
import sys
from pathlib import Path

from harness import SOURCE
from hip_mock import skip_all

HEADERS = Path(os.environ.get("ROCM_PATH", "/opt/rocm")) / "include"

if not (HEADERS / "hip/hip_runtime_api.h").exists():
    skip_all(f"{HEADERS} has no HIP headers; set ROCM_PATH")

flags = ["-std=c++20", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", f"-I{SOURCE}", f"-isystem{HEADERS}"]
sys.exit(subprocess.call([os.environ.get("CXX", "c++"), *flags, SOURCE / "tests/engine/hip/check_abi.cpp"]))
