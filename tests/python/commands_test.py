"""record, replay, compare and bisect from Python, and the helper for pytest."""

import math
import os
import signal
import sys
import threading
import time
from pathlib import Path

import lockstep
import numpy as np
import pytest
from lockstep.testing import assert_replays
from support import BUILD, DENOISER, SURFACES_PROGRAM, UPSCALER, run, write

IDLE = "def kernel(launch): pass"


def test_record_and_replay():
    recording = lockstep.record([SURFACES_PROGRAM], "-run.lockstep", driver="cpu", verify=True)
    assert recording and "reproduces" in recording.messages
    result = lockstep.replay("-run.lockstep", engine="cpu", relocate=True)
    assert result and result.steps.checked == len(recording.open().steps)
    assert result.first_mismatch is None and result.json["relocations"] > 0


def test_kernels_can_be_listed_and_skipped():
    result = lockstep.replay(DENOISER, engine="cpu", frames=1, kernel=["shade", "quant*"], skip_kernel=[])
    assert result and {kernel.name for kernel in result.kernels} == {"shade", "quantise"}
    result = lockstep.replay(DENOISER, engine="cpu", frames=1, kernel="[sq]*", skip_kernel=("shade", "a,b"))
    assert [kernel.name for kernel in result.kernels] == ["quantise"]
    assert result.notes == ["--skip-kernel 'a,b' matches no kernel"]
    with pytest.raises(lockstep.Error, match="kernel is empty"):
        lockstep.replay(DENOISER, engine="cpu", kernel=[])


def test_a_failing_program_is_a_result_and_no_trace_is_an_error():
    recording = lockstep.record(["sh", "-c", f"{SURFACES_PROGRAM}; exit 2"], "run.lockstep", driver="cpu")
    assert not recording and recording.exit_code == 2
    with pytest.raises(lockstep.Error, match="cannot run"):
        lockstep.record(["./missing"], "run.lockstep", driver="cpu")


def test_a_mismatch_and_its_culprit():
    write("native/convolve.py", IDLE)
    result = lockstep.replay(lockstep.open(DENOISER), engine="cpu", native="native", frames=(None, 1))
    assert not result and result.verdict == "mismatch" and "convolve" in str(result)
    assert (result.first_mismatch.step, result.first_mismatch.differences[0].resource) == (14, 2)
    assert [kernel.name for kernel in result.kernels if kernel.mismatched] == ["convolve"]
    bisection = lockstep.bisect(DENOISER, engine="cpu", native="native", frames=1)
    assert bisection.culprits == ["convolve"] and bisection.blame[0].first_bad.step == 14


def test_compare():
    golden = np.linspace(0, 1, 96, dtype=np.float32).reshape(4, 8, 3)
    assert lockstep.compare(golden, golden).metrics.psnr == math.inf
    actual = golden.copy()
    actual[0, 0, 0] = 0.25
    result = lockstep.compare(golden[::-1], actual[::-1], flip=True)
    assert not result and (result.metrics.differing_pixels, result.metrics.max_abs) == (1, 0.25)
    assert result.metrics.flip_mean > 0 and result.first_mismatch.differences[0].pixel["y"] == 3


@pytest.mark.parametrize(
    ("options", "saying"),
    [({"polcy": "x"}, "polcy"), ({"policy": ""}, "empty"), ({"policy": "gone"}, "gone"), ({"steps": 0}, "0")],
)
def test_bad_usage_raises(options, saying):
    with pytest.raises(lockstep.Error, match=saying):
        lockstep.replay(DENOISER, engine="cpu", **options)


def test_assert_replays_accepts_only_a_pass():
    assert assert_replays(DENOISER, engine="cpu", frames=1).steps.checked == 22
    with pytest.raises(AssertionError, match="incomplete"):
        assert_replays(DENOISER, engine="cuda", library="./no-driver.so")
    write("native/misspelt.py", IDLE)
    with pytest.raises(AssertionError, match="no selected launch ran a native kernel"):
        assert_replays(DENOISER, engine="cpu", native="native", frames=1)
    write("native/shade.py", IDLE)
    with pytest.raises(AssertionError, match="(?s)mismatch.*shade"):
        assert_replays(DENOISER, engine="cpu", native="native", frames=1)


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


SLEEPER = """
import os, signal, time
def kernel(launch):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open("pid.partial", "w") as file:
        file.write(str(os.getpid()))
    os.rename("pid.partial", "pid")
    time.sleep(600)
if __name__ == "__main__":
    kernel(None)
"""


@pytest.mark.parametrize("command", ["replay", "bisect", "record"])
def test_ctrl_c_ends_a_long_call_and_all_its_processes(command):
    """The thread that interrupts can run only if the call has released the GIL."""
    sleeper = write("native/convolve.py", SLEEPER)
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        wait_until(Path("pid").exists)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        if command == "record":
            lockstep.record([sys.executable, sleeper], "run.lockstep", driver="cpu")
        else:
            getattr(lockstep, command)(DENOISER, engine="cpu", native="native", time_limit=600)
    wait_until(lambda: not is_running(Path("pid").read_text()))


def test_only_arrays_need_numpy():
    script = f"""
import sys
sys.modules["numpy"] = None
import lockstep
assert lockstep.open({str(DENOISER)!r}).step(14).launch.pointer(offset=0).resource.size == 6144
assert lockstep.replay({str(DENOISER)!r}, engine="cpu", frames=1)
"""
    run(sys.executable, "-c", script)
    assert run(sys.executable, "-m", "lockstep", "--version").stdout == f"lockstep {lockstep.__version__}\n"


def test_lists_and_tuples_are_alike():
    write("native/convolve.py", IDLE)
    write("native/quantise.py", IDLE)
    names = ("convolve", "quantise")
    result = lockstep.replay(DENOISER, engine="cpu", native="native", native_kernels=names, steps=[14, 16])
    assert result.steps.checked == 3 and result.launches["native"] == 2


def test_the_programs_folder_does_not_move_the_driver():
    Path("elsewhere").mkdir()
    Path("cpu").symlink_to(BUILD / "lib/lockstep/cpu")
    assert lockstep.record([SURFACES_PROGRAM], "run.lockstep", driver="cpu/libcuda.so.1", cwd="elsewhere")


def test_a_native_engine_is_replayed_and_blamed():
    engines = BUILD / "corpora/engines"
    assert assert_replays(UPSCALER, engine="cpu", native=engines / "cpp", frames=1).launches["native"] == 2
    bisection = lockstep.bisect(UPSCALER, engine="cpu", native=engines / "faulty", frames=(1, 2))
    assert bisection.culprits == ["fused_layers"]
