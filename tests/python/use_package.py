"""Uses an installed Lockstep, in the current folder. Usage: use_package.py PREFIX SURFACES_PROGRAM"""

import subprocess
import sys
from pathlib import Path

import lockstep

prefix, sample = Path(sys.argv[1]).resolve(), sys.argv[2]
assert Path(lockstep.__file__).resolve().is_relative_to(prefix), lockstep.__file__
assert lockstep.program().is_relative_to(prefix), lockstep.program()
assert Path(lockstep.__file__).with_name("py.typed").exists()


def command(*arguments, code=0):
    done = subprocess.run([prefix / "bin/lockstep", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


assert command("--version") == f"lockstep {lockstep.__version__}\n"
command("record", "--driver", "cpu", "-o", "run.lockstep", "--", sample)
command("replay", "run.lockstep", "--engine", "cpu")

recording = lockstep.record([sample], "again.lockstep", driver="cpu")
assert recording and lockstep.replay(recording, engine="cpu"), recording.messages
step = next(step for step in recording.open().steps if step.launch and step.changed)
assert (step.before(step.changed[0]) != step.after(step.changed[0])).any()

# Programs ask for the driver by either name, and must get one interposer.
both_names = """
from ctypes import CDLL, c_void_p, cast
drivers = CDLL("libcuda.so.1"), CDLL("libcuda.so")
assert len({cast(driver.cuInit, c_void_p).value for driver in drivers}) == 1 and drivers[1].cuInit(0) == 0
"""
assert lockstep.record([sys.executable, "-c", both_names], "names.lockstep", driver="cpu").exit_code == 3

Path("native").mkdir()
Path(f"native/{step.kernel}.py").write_text("def kernel(launch):\n    raise ValueError(launch.grid)\n")
report = command(
    "replay", "run.lockstep", "--engine", "cpu", "--native", "native", "--steps", f"{step.number}", code=1
)
assert f"ValueError: {step.launch.grid}" in report, report
