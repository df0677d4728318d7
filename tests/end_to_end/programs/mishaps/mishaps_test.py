"""Recordings of several processes, and recordings that go wrong.

They run on the CPU driver, or on the system's if LOCKSTEP_TEST_DRIVER is set.
"""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

BUILD = Path(os.environ["LOCKSTEP_BUILD"])
LOCKSTEP = BUILD / "bin/lockstep"
ON_GPU = "LOCKSTEP_TEST_DRIVER" in os.environ
DRIVER = () if ON_GPU else ("--driver", "cpu")
ENGINE = ("--engine", "cuda", *(() if ON_GPU else ("--library", BUILD / "lib/lockstep/cpu/libcuda.so.1")))
PROGRAMS = BUILD / "tests/end_to_end/programs/bin"
MISHAPS = BUILD / "tests/end_to_end/programs/mishaps"
GOOD = PROGRAMS / "failed_calls"  # Three steps.
OLD = b"LOCKSTEP, as an earlier trace starts"


class RecordingTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.trace = self.folder / "t.lockstep"

    def command(self, *program, options=()):
        return [LOCKSTEP, "record", "-o", self.trace, *DRIVER, *options, "--", *program]

    def start(self, *program, options=(), file_limit=None, prefix=()):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            if file_limit:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))

        pipe = subprocess.PIPE
        run = subprocess.Popen(
            [*prefix, *self.command(*program, options=options)],
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,  # noqa: PLW1509
        )
        self.addCleanup(self.end_group, run)
        return run

    @staticmethod
    def end_group(run):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()

    def finish(self, run, code):
        self.output, self.said = run.communicate(timeout=100)
        self.assertEqual(run.returncode, code, self.said)

    def record(self, *program, code=0, **how):
        self.finish(self.start(*program, **how), code)

    def shell(self, script, **how):
        """With a program that succeeds as $0."""
        self.record("sh", "-c", script, GOOD, **how)

    def ask(self, *arguments, code):
        command = [LOCKSTEP, *arguments, "--json", "-"]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=100)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return json.loads(done.stdout)

    def info(self, name="t"):
        return self.ask("info", self.folder / f"{name}.lockstep", code=0)

    def has_files(self, *names):
        self.assertCountEqual([file.name for file in self.folder.iterdir()], [f"{n}.lockstep" for n in names])

    def replays_incomplete(self, name="t"):
        """The trace is undamaged and never passes, and every step in it matches. Returns their number."""
        trace = self.folder / f"{name}.lockstep"
        self.ask("check", trace, code=3)
        info = self.info(name)
        self.assertFalse(info["complete"])
        steps = self.ask("replay", trace, *ENGINE, code=3)["steps"]
        self.assertEqual((steps["checked"], steps["mismatched"]), (info["steps"], 0))
        return info["steps"]


class Processes(RecordingTest):
    def test_each_gets_a_trace_in_the_order_of_first_steps(self):
        for program, steps in {
            "forked_workers": [3, 6],
            "exec_in_place": [3, 3],
            "outliving_child": [3, 3],
            "linker_namespace": [3, 3] if ON_GPU else [3, 3, 2],
        }.items():
            if program == "linker_namespace" and os.environ.get("LOCKSTEP_SANITIZER"):
                continue
            with self.subTest(program):
                self.record(PROGRAMS / program)
                names = ["t", "t.process2", "t.process3"][: len(steps)]
                self.has_files(*names)
                self.assertEqual([self.info(name)["steps"] for name in names], steps)
                for name in names:
                    self.assertIn(f" to {self.folder / name}.lockstep, ", self.said)
                    (self.folder / f"{name}.lockstep").unlink()

    def test_verify_covers_all_that_a_script_runs(self):
        self.shell('"$0"; "$0" & "$0"; wait', options=["--verify"])
        self.has_files("t", "t.process2", "t.process3")
        self.assertEqual(self.said.count("the trace reproduces"), 3)

    def test_a_launcher_that_only_asks_for_devices_leaves_the_name_to_the_program(self):
        launcher = (
            "import ctypes, subprocess, sys; ctypes.CDLL('libcuda.so.1').cuInit(0);"
            "sys.exit(subprocess.call(sys.argv[1:]))"
        )
        self.record(sys.executable, "-c", launcher, GOOD)
        self.has_files("t")
        self.assertEqual(self.info()["command"], [str(GOOD)])

    def test_a_crash_that_the_script_hides_fails_the_run(self):
        self.trace.write_bytes(OLD)
        self.shell(f'"$0"; "{MISHAPS}/crash_in_call"; true', code=3)
        self.has_files("t", "t.new", "t.new.process2")
        self.assertEqual(self.trace.read_bytes(), OLD)
        self.assertTrue(self.info("t.new")["complete"])
        self.assertEqual(self.replays_incomplete("t.new.process2"), 3)

    def python_child(self, ending, code):
        """Records a script that hides how its child, which makes one step, ends."""
        child = (
            "import os, sys; from ctypes import *; cu = CDLL('libcuda.so.1'); p = c_void_p(); cu.cuInit(0);"
            "cu.cuDevicePrimaryCtxRetain(byref(p), 0); cu.cuCtxSetCurrent(p);"
            "cu.cuMemAlloc_v2(byref(p), c_size_t(4)); cu.cuMemsetD8_v2(p, 1, c_size_t(4));"
        )
        run = self.start("sh", "-c", '"$@"; true', "sh", sys.executable, "-c", child + ending)
        self.said = run.communicate(timeout=100)[1]
        if "this system does not tell" in self.said:
            self.assertEqual(run.returncode, 3)
            self.skipTest("this kernel does not tell how a process ended")
        self.assertEqual(run.returncode, code, self.said)

    def test_a_child_that_fails_fails_the_run(self):
        self.python_child("sys.exit(5)", code=3)
        self.assertIn("the process exited with 5", self.said)

    def test_a_child_may_skip_its_exit_handlers(self):
        self.python_child("os._exit(0)", code=0)

    def test_a_process_left_from_an_earlier_run_is_pointed_out(self):
        self.shell('"$0"; "$0"')
        self.shell('"$0"; "$0"')
        self.assertNotIn("earlier", self.said)
        self.record(GOOD)
        self.assertIn("t.process2.lockstep is from an earlier recording", self.said)
        self.has_files("t", "t.process2")

    def test_a_daemon_is_not_waited_for(self):
        self.shell('"$0"; sleep 1000 >&- 2>&- &', options=["--linger", "0.2"])
        self.assertIn("outlives the program", self.said)

    def test_an_interrupt_ends_the_wait_for_a_child(self):
        run = self.start("sh", "-c", '"$0" 2>&- &', MISHAPS / "stuck_in_call", options=["--linger", "60"])
        child = int(run.stdout.readline())
        run.send_signal(signal.SIGINT)
        run.wait(timeout=100)
        os.kill(child, signal.SIGKILL)
        self.finish(run, 3)
        self.assertIn("still running", self.said)
        self.assertEqual(self.replays_incomplete(), 3)


class Calls(RecordingTest):
    def test_failed_ones_keep_their_errors_and_are_no_steps(self):
        self.record(GOOD)
        self.assertEqual(self.info()["steps"], 3)
        dump = subprocess.check_output([LOCKSTEP, "dump", self.trace, "--calls"], text=True)
        for call in ["MemAlloc", "ModuleLoadData", "LaunchKernel", "MemcpyHtoD", "MemsetD32", "MemFree"]:
            self.assertRegex(dump, rf"cu{call}\w*\(.*\) = [1-9]")


class Deaths(RecordingTest):
    def test_a_crash_inside_a_call(self):
        self.record(MISHAPS / "crash_in_call", code=128 + signal.SIGSEGV)
        self.assertIn("in flight: cuMemcpyHtoD", self.said)
        self.assertIn("during cuMemcpyHtoD", self.info()["reason"])
        self.assertEqual(self.replays_incomplete(), 3)

    def dies(self, kill, code, level="steps"):
        run = self.start(MISHAPS / "stuck_in_call", options=["--goldens", level])
        kill(run.pid, int(run.stdout.readline()))
        self.finish(run, code)
        self.assertIn("cuStreamSynchronize", self.info()["calls_in_flight"])
        self.assertEqual(self.replays_incomplete(), 3)

    def test_sigkill(self):
        self.dies(lambda _, program: os.kill(program, signal.SIGKILL), 137, "readbacks")

    def test_ctrl_c(self):
        self.dies(lambda group, _: os.killpg(group, signal.SIGINT), 130)

    def test_sigterm_to_the_recorder(self):
        self.dies(lambda recorder, _: os.kill(recorder, signal.SIGTERM), 143)

    def test_exit_from_a_signal_handler(self):
        self.dies(lambda _, program: os.kill(program, signal.SIGHUP), 3)

    def test_the_recorder_is_killed(self):
        self.trace.write_bytes(OLD)
        run = self.start(MISHAPS / "long_run")
        self.assertEqual(run.stdout.readline(), "half\n")
        deadline = time.monotonic() + 60
        while not (self.folder / "t.new.lockstep").exists() or self.info("t.new")["steps"] < 30:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.1)
        run.kill()
        self.finish(run, -signal.SIGKILL)
        self.assertEqual(self.output, "done\n")
        self.has_files("t", "t.new")
        self.assertEqual(self.trace.read_bytes(), OLD)
        self.assertEqual(self.replays_incomplete("t.new"), 30)


class FullDisk(RecordingTest):
    def ran_on(self, error):
        self.assertEqual(self.output, "half\ndone\n")
        self.assertIn(error, self.said)
        steps = self.replays_incomplete()
        self.assertIn(steps, range(6, 30))
        self.assertIn(f"recorded {steps} steps", self.said)
        self.has_files("t")

    def test_a_limit_on_file_size(self):
        self.record(MISHAPS / "long_run", file_limit=1 << 20, code=3)
        self.ran_on("File too large")

    def on_small_disk(self, size):
        """A prefix that runs a command with a tmpfs over the folder, and then copies out what is on it."""
        script = (
            f'cd "$0" && mount -t tmpfs -o size={size} none "$0" || exit 77;'
            ' "$@"; code=$?; cp -r "$0/." .; exit $code'
        )
        prefix = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, self.folder]
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode != 0:
            self.skipTest("no tmpfs can be mounted here")
        return prefix

    def test_a_small_disk(self):
        self.record(MISHAPS / "long_run", prefix=self.on_small_disk("1m"), code=3)
        self.ran_on("No space left")

    def test_no_room_for_the_marks_of_verify(self):
        self.record(MISHAPS / "long_run", options=["--verify"], prefix=self.on_small_disk("5m"), code=3)
        self.assertRegex(self.said, "stays as it was recorded.*No space left")
        self.has_files("t")
        self.ask("replay", self.trace, *ENGINE, code=0)


class ExistingTrace(RecordingTest):
    def test_only_a_run_that_exits_0_replaces_it(self):
        self.trace.write_bytes(OLD)
        failures = {
            "t.new": lambda: self.record(MISHAPS / "crash_in_call", code=139),
            "t.new2": lambda: self.shell('"$0"; exit 1', code=1),
            "t.new3": lambda: self.record(GOOD, options=["--kernel", "none"], code=3),
            "t.new4": lambda: self.record(MISHAPS / "long_run", file_limit=1 << 20, code=3),
        }
        for name, fail in failures.items():
            fail()
            self.assertIn(f"is untouched; the new trace is {self.folder / name}.lockstep", self.said)
        self.record("true", code=3)
        self.assertEqual(self.trace.read_bytes(), OLD)
        self.record(GOOD, options=["--verify"])
        self.assertEqual(self.info()["steps"], 3)
        self.has_files("t", *failures)

    def test_an_empty_file_is_none(self):
        self.trace.touch()
        self.record(MISHAPS / "crash_in_call", code=139)
        self.has_files("t")


class Hangs(RecordingTest):
    def gives_up(self, program, level, steps, advice, *, runs_on=True):
        options = ["--goldens", level, "--time-limit", "3" if ON_GPU else "1"]
        self.record(MISHAPS / program, options=options, code=3 if runs_on else 137)
        self.assertEqual(self.output, "done\n" if runs_on else "")
        self.assertRegex(self.said, f"incomplete: kernel .* did not finish in .*--time-limit.*{advice}")
        self.assertEqual(self.replays_incomplete(), steps)

    def test_a_launch_that_waits_for_the_host(self):
        self.gives_up("launch_behind_gate", "steps", 3, "use --goldens readbacks")
        self.record(MISHAPS / "launch_behind_gate", options=["--goldens", "readbacks"])

    @unittest.skipIf(ON_GPU, "on NVIDIA's driver the program hangs without the recorder too")
    def test_a_call_that_waits_for_another_thread(self):
        self.gives_up("turn_never_ends", "readbacks", 3, "no option")

    def test_a_kernel_that_waits_for_a_later_one(self):
        self.gives_up("waits_for_kernel", "steps", 4, "--goldens readbacks", runs_on=ON_GPU)
        self.assertIn("kernel spin", self.said)
        if ON_GPU:
            self.record(MISHAPS / "waits_for_kernel", options=["--goldens", "readbacks"])

    def test_a_kernel_that_polls_the_hosts_memory(self):
        advice = "leave it out with --kernel" if ON_GPU else "record on a GPU"
        self.gives_up("waits_for_host", "readbacks", 3, advice, runs_on=ON_GPU)
        if ON_GPU:
            self.record(MISHAPS / "waits_for_host", options=["--kernel", "add"])
