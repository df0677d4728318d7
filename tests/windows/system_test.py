"""Workers, streams and paths."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from harness import BUILD, CORPORA, CPU
from wine import PROGRAM, SHIM, TOP, WineTest, command, variables

BUFFERS = CORPORA / "buffers.lockstep"
LINUX_SHIM = BUILD / "tests/replay/native/libtest_shim.so"
REPLAY = ("replay", BUFFERS, *SHIM)
GATHER = (*REPLAY, "--kernel", "gather")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


class Workers(WineTest):
    def workers(self):
        """Those of this test, which are known by its variable."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_ours = self.folder.name.encode() in (process / "environ").read_bytes()
                if is_ours and b"--lockstep-worker" in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        return found

    def hang(self, *arguments):
        """Returns the program and its worker, once that is in the launch."""
        with variables(LOCKSTEP_TEST_SHIM="hang:gather compiles:loaded"):
            program = subprocess.Popen(
                command(*arguments),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                cwd=self.folder,
                text=True,
            )
        self.enterContext(program)
        self.addCleanup(program.kill)
        self.assertTrue(wait_for(lambda: (self.folder / "loaded").exists()))
        self.assertTrue(self.workers())
        return program

    def test_a_crash_or_a_hang_is_a_finding(self):
        for words, saying in (
            ("wild:gather", "died of exception 0xc0000005 (access violation)"),
            ("crash:gather", "exited with status 3"),
            ("crash:gather fast-fail", "died of exception 0xc0000409"),
            ("hang:gather", "ran for over 1 s"),
        ):
            with self.subTest(words), variables(LOCKSTEP_TEST_SHIM=words):
                result = self.json(*GATHER, "--time-limit", "1", code=1)
                self.assertIn(saying, result["first_mismatch"]["reason"])
                self.assertTrue(wait_for(lambda: not self.workers()))

    def test_what_may_be_windows_watchdog_blames_no_step(self):
        with variables(LOCKSTEP_TEST_SHIM="reset:gather"):
            self.assertIn("TdrDelay", self.lockstep(*GATHER, code=3).stdout)
            self.linux(*(LINUX_SHIM if word == SHIM[-1] else word for word in GATHER), code=1)

    def test_a_panic_of_the_shim_blames_no_step_though_it_runs_no_handler(self):
        with variables(LOCKSTEP_TEST_SHIM="d4r-windows panic:gather fast-fail"):
            done = self.lockstep(*GATHER, code=3)
        self.assertIn("the shim panicked at zluda/src/impl/function.rs", done.stdout)
        self.assertIn("not yet implemented", done.stderr)

    def test_a_worker_that_is_ended_from_outside_blames_no_step(self):
        program = self.hang(*GATHER)
        while program.poll() is None:
            for worker in self.workers():
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
            time.sleep(0.5)
        self.assertEqual(program.returncode, 3)
        self.assertIn("came from outside", program.stdout.read())

    def test_ctrl_c_leaves_no_process_and_no_draft(self):
        program = self.hang(*REPLAY, "--save", "saved.lockstep")
        self.assertTrue(list(self.folder.glob("*.partial")))
        program.send_signal(signal.SIGINT)
        self.assertEqual(program.wait(), 0xC000013A & 0xFF)
        self.assertTrue(wait_for(lambda: not self.workers()))
        # A file goes only when its last handle has been closed.
        self.assertTrue(wait_for(lambda: [path.name for path in self.folder.iterdir()] == ["loaded"]))

    def test_no_worker_outlives_a_program_that_is_killed(self):
        self.hang(*GATHER).kill()
        self.assertTrue(wait_for(lambda: not self.workers()))


class Streams(WineTest):
    def test_standard_output_is_not_translated(self):
        for arguments in (("info", BUFFERS), ("info", BUFFERS, "--json", "-"), ("--help",)):
            text = self.lockstep(*arguments).stdout
            self.assertEqual((text.count("\r"), text[-1]), (0, "\n"))
        ptx = ("dump", BUFFERS, "--kernel", "gather", "--ptx")
        self.assertEqual(self.lockstep(*ptx).stdout, self.linux(*ptx).stdout)

    def test_nul_takes_an_output(self):
        self.lockstep("replay", BUFFERS, *CPU, "--json", "NUL")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_only_a_console_gets_colour(self):
        replay = ("replay", BUFFERS, *CPU)
        self.assertNotIn("\x1b", self.lockstep(*replay).stdout)
        ours, theirs = pty.openpty()
        shown = b""
        with (
            subprocess.Popen(command(*replay), stdin=theirs, stdout=theirs, stderr=theirs),
            suppress(OSError),
        ):
            os.close(theirs)
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        # Wine's console hides the cursor around each character.
        self.assertRegex(re.sub(r"\x1b\[\?25[hl]", "", shown.decode()), r"\[[0-9;]*32m.{0,20}PASS")


class Paths(WineTest):
    def test_long_paths_with_spaces_and_any_script(self):
        deep = self.folder.joinpath(*["трасса 痕跡 🎨 ίχνος " + "x" * 60] * 5)
        shutil.copytree(CORPORA / "buffers/faulty", deep / "ядра")
        trace = shutil.copy(BUFFERS, deep / "跡.lockstep")
        for _ in range(2):
            outputs = ("--report", deep / "報告/ö", "--junit", deep / "ü.xml", "--save", deep / "ß.lockstep")
            result = self.json("replay", trace, *CPU, "--native", deep / "ядра", *outputs, code=1)
        self.assertTrue(result["trace"].endswith("ίχνος " + "x" * 60 + "\\跡.lockstep"))
        self.assertTrue((deep / "報告/ö/index.html").exists())
        self.linux("check", deep / "ß.lockstep")

    def test_no_output_destroys_a_file_under_another_spelling(self):
        trace = Path(shutil.copy(BUFFERS, self.folder))
        (self.folder / "notes.txt").write_text("mine")
        replay = ("replay", trace, *CPU)
        self.refused(
            *replay, "--json", "BUFFERS.LOCKSTEP", "--force", code=2, saying="would destroy an input"
        )
        self.refused(*replay, "--json", "Notes.TXT", code=2, saying="--force replaces it")
        self.refused(*replay, "--json", "R.out", "--junit", "r.out", "--force", code=2, saying="two outputs")
        self.assertEqual(
            (trace.read_bytes(), (self.folder / "notes.txt").read_text()), (BUFFERS.read_bytes(), "mine")
        )

    def test_bad_paths_are_named(self):
        self.refused("info", "нет.lockstep", code=2, saying="нет.lockstep: No such file or directory")
        self.refused("info", self.folder, code=2, saying="Is a directory")
        self.refused("info", r"\\server\share\a.lockstep", code=2, saying="use a drive letter")


class Zip(WineTest):
    def test_the_program_needs_only_windows_own_dlls(self):
        listing = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", PROGRAM], text=True)
        needed = {name.lower() for name in re.findall(r"DLL Name: (\S+)", listing)}
        own = ("advapi32", "api-ms-win-core-synch-l1-2-0", "kernel32", "msvcrt", "ucrtbase")
        self.assertEqual(needed, {f"{name}.dll" for name in own})

    def test_it_holds_the_manual_and_the_header(self):
        for name in ("README.md", "docs/windows.md", "include/lockstep/native_engine.h", "licenses/openexr"):
            self.assertTrue((TOP / name).is_file(), name)
