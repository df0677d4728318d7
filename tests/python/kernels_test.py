"""NAME.py in a native folder. The goldens are NVIDIA's."""

import json
import sys

import lockstep
import pytest
from support import BUILD, DENOISER, POINTERS, PROGRAM, run, write

QUANTISE = """
import lockstep, numpy as np
def kernel(launch):
    with np.errstate(over="ignore"):
        scaled = launch.view(offset=0, dtype="f16") * np.float16(4)
    launch.view(offset=16)[:] = lockstep.encode(scaled, "e4m3")
"""
PRESENT = """
import numpy as np
from _shape import SHAPE
def kernel(launch):
    image = launch.view(offset=16)
    light = launch.view(offset=0, dtype=np.float16, shape=SHAPE).astype(np.float32)
    image[..., :3] = np.rint(light.clip(0, 1) * 255)[..., None]
    image[..., 3] = 255
"""
ENGINES = {
    "cpu": {"engine": "cpu"},
    "relocated": {"engine": "cpu", "relocate": True},
    "chained": {"engine": "cpu", "mode": "chained"},
    "cuda": {"engine": "cuda", "library": BUILD / "lib/lockstep/cpu/libcuda.so.1"},
    "shim": {"engine": "shim", "library": BUILD / "lib/lockstep/cpu/libcuda.so.1"},
    "hip": {"engine": "hip", "mode": "chained", "library": BUILD / "tests/engine/hip/rocm7/libamdhip64.so.7"},
}


def replay(trace=DENOISER, **options):
    return lockstep.replay(trace, native="native", **({"engine": "cpu"} | options))


@pytest.mark.parametrize("engine", ENGINES)
def test_buffers_and_surfaces(engine):
    write("native/quantise.py", QUANTISE)
    write("native/present.py", PRESENT.replace("\n", "\r\n").lstrip(), "utf-16")
    write("native/_shape.py", "SHAPE = 48, 64")
    result = replay(frames=(1, 2), require_native=True, **ENGINES[engine])
    assert result.launches["native"] == 4 and result.steps.checked == 33, result.text
    # Python runs on the host, and hip has run nothing.
    assert result.json["shortfalls"] == (
        ["no selected launch ran on the hip engine"] if engine == "hip" else []
    )
    assert result.steps.mismatched == 0
    assert "not used" not in result.text


@pytest.mark.parametrize("relocate", [False, True])
def test_pointers_in_memory_variables_and_aliases(relocate):
    kernels = {
        "sum_table": """
            table = launch.view(0, "u64", int(launch.parameters[1]))
            launch.view(2, "u32")[0] = sum(launch.at(address, "u32")[0] for address in table)""",
        "write_table": """
            _, values, stride = launch.unpack("<QQI")
            launch.view(0, "u64")[:] = [values + 4 * stride * nth for nth in range(launch.block[0])]""",
        "read_fifth_prime": """
            launch.view(0, "u32")[0] = launch.at(launch.variable("fifth_prime", "u64")[0], "u32")[0]""",
        "write_then_read": """
            second = launch.view(1, "u32")
            launch.view(0, "u32")[0] = 1234
            launch.view(2, "u32")[0] = second[0] + (launch.pointer(0) == launch.pointer(1))""",
    }
    for name, body in kernels.items():
        write(f"native/{name}.py", "def kernel(launch):" + body)
    result = replay(POINTERS, steps=(1, 37), relocate=relocate, mode="chained")
    assert result, result.text
    assert {kernel.name for kernel in result.kernels if kernel.native} == set(kernels)


def test_one_wrong_value_and_a_stray_write_are_found():
    write(
        "native/quantise.py",
        QUANTISE + "    launch.view(offset=16)[70] ^= 1\n    launch.view(offset=0)[5] ^= 1",
    )
    differences = replay(steps=16).first_mismatch.differences
    assert {(each.resource, each.first_byte, each.differing_bytes) for each in differences} == {
        (8, 70, 1),
        (3, 5, 1),
    }


@pytest.mark.parametrize(
    ("ending", "saying"),
    [
        ("1 / 0", "line 6, in kernel\n    1 / 0"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return 0", "returns nothing"),
        ("launch.view(offset=16, shape=3073)", "does not fit"),
        ("import os; os._exit(0)", "exited with status 0"),
        ("import time; time.sleep(600)", "ran for over"),
    ],
)
def test_a_failure_after_the_right_answer_is_a_fault(ending, saying):
    write("native/quantise.py", f"{QUANTISE}    {ending}\n")
    result = replay(steps=(16, 17), time_limit=2 if "sleep" in ending else 60)
    assert (result.verdict, result.steps.checked, result.steps.mismatched) == ("mismatch", 2, 1)
    assert (result.first_mismatch.step, result.first_mismatch.status) == (16, "faulted")
    assert saying in result.first_mismatch.reason
    assert "\\x0a" not in result.text and saying.splitlines()[-1] in result.text


@pytest.mark.parametrize(
    ("source", "saying"),
    [
        ("def kernel(:", "SyntaxError"),
        ("import not_there", "ModuleNotFoundError"),
        ("def quantise(launch): pass", "no function 'kernel'"),
    ],
)
def test_a_file_that_does_not_load_is_unchecked(source, saying):
    write("native/quantise.py", source)
    result = replay(steps=16)
    assert result.verdict == "incomplete" and saying in result.unchecked[0].reason


def test_globals_and_arrays_outlive_a_launch_and_printing_spares_the_report():
    body = (
        "    kept.append(launch.view(offset=16))\n    print('sums', len({int(one.sum()) for one in kept}))\n"
    )
    write("native/quantise.py", QUANTISE + body + "kept = []")
    done = run(
        PROGRAM, "replay", DENOISER, "--engine=cpu", "--native=native", "--kernel=quantise", "--json=-"
    )
    assert json.loads(done.stdout)["verdict"] == "pass" and "sums 8" in done.stderr


def test_python_is_needed_only_for_a_file_that_applies():
    assert "python" not in run("ldd", PROGRAM).stdout.replace(str(BUILD), "")
    command = (PROGRAM, "replay", DENOISER, "--engine=cpu", "--native=native", "--frames=1")
    write("native/_unrelated.py", "raise SystemExit")
    run(*command, "--no-require-native", LOCKSTEP_PYTHON="/no/python")
    write("native/quantise.py", QUANTISE)
    assert "no Python will do" in run(*command, code=3, LOCKSTEP_PYTHON="/no/python").stdout
    run(*command, LOCKSTEP_PYTHON=f"/no/python:{sys.executable}")


def test_a_virtual_environment_is_used(folder):
    command = (PROGRAM, "replay", DENOISER, "--engine=cpu", "--native=native", "--steps=16")
    write("native/quantise.py", QUANTISE + "import only_here")
    run(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", "venv")
    write(next(folder.glob("venv/lib/*/site-packages")) / "only_here.py", "")
    run(*command, LOCKSTEP_PYTHON=folder / "venv/bin/python")
    run(sys.executable, "-m", "venv", "--without-pip", "bare")
    assert "has no NumPy" in run(*command, code=3, LOCKSTEP_PYTHON=folder / "bare/bin/python").stdout


def test_a_write_to_a_kept_view_is_not_lost_in_silence():
    write(
        "native/quantise.py",
        QUANTISE + "    kept.append(launch.view(offset=16))\n    kept[0][0] ^= 0\nkept = []",
    )
    result = replay(kernel="quantise", frames=(1, 2))
    assert result.first_mismatch.frame == 2 and "read-only" in result.first_mismatch.reason


def test_no_code_runs_from_the_current_folder():
    for name in ("numpy", "json", "sysconfig", "sitecustomize", "lockstep"):
        write(f"{name}.py", "import os; os._exit(9)")
    write("native/quantise.py", QUANTISE)
    assert replay(steps=16, require_native=True)
