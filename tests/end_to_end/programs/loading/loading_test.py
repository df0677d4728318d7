"""A program is recorded however it loads the driver, and never runs on another one in silence.

The system's driver is NVIDIA's if LOCKSTEP_TEST_DRIVER is set. Otherwise it is the CPU driver, on the library
path. Either way, the "other" driver is a copy of the CPU driver.
"""

import os
import shutil
import subprocess
import unittest
from pathlib import Path
from unittest import mock

import mishaps_test
from mishaps_test import BUILD, ENGINE, LOCKSTEP, ON_GPU

BIN = BUILD / "tests/end_to_end/programs/loading/bin"
OPENS = BIN / "opens"
CPU_DRIVER = (BUILD / "lib/lockstep/cpu/libcuda.so.1").resolve()
INTERPOSER = (BUILD / "lib/lockstep/interposer/libcuda.so.1").resolve()
PLACEHOLDER = b"X" * 250
SANITIZED = bool(os.environ.get("LOCKSTEP_SANITIZER"))
needs_namespaces = unittest.skipIf(SANITIZED, "a second linker namespace has no sanitizer's runtime")


class LoadingTest(mishaps_test.RecordingTest):
    @classmethod
    def setUpClass(cls):
        if not ON_GPU:
            cls.enterClassContext(mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(CPU_DRIVER.parent)))
        plain = subprocess.run([OPENS, "dlopen", "libcuda.so.1"], capture_output=True, text=True, check=True)
        cls.driver = Path(plain.stdout.splitlines()[0].removeprefix("loaded ")).resolve()

    def setUp(self):
        super().setUp()
        self.folder = self.folder.resolve()
        self.lockstep = LOCKSTEP
        (self.folder / "driver").mkdir()  # On the RPATH or RUNPATH of a program in self.folder.

    def command(self, *program, options=()):
        return [self.lockstep, "record", "-o", self.trace, *options, "--", *program]

    def link(self, name):
        (self.folder / name).symlink_to(self.driver)
        return self.folder / name

    def other(self, name="driver/libcuda.so.1"):
        return Path(shutil.copy(CPU_DRIVER, self.folder / name))

    def copy(self, name, needing=""):
        """Puts a program or library into the folder, with `needing` in its DT_NEEDED."""
        copy = Path(shutil.copy(BIN / name, self.folder))
        needed = os.fsencode(needing).ljust(len(PLACEHOLDER), b"\0")
        copy.write_bytes(copy.read_bytes().replace(PLACEHOLDER, needed))
        return copy

    def ran_on(self, driver, instead_of):
        self.assertIn(f" {driver}\n", self.output)
        self.assertNotIn(f" {instead_of}\n", self.output)

    def records(self, *program, steps=3, options=(), **how):
        """On the system's driver, with nothing to remark."""
        self.record(*program, options=["--no-verify", *options], **how)
        self.assertEqual(len(self.said.splitlines()), 1, self.said)
        self.assertIn(f" {self.driver}\n", self.output)
        self.assertEqual(self.origin(), "nvidia" if ON_GPU else "cpu")
        self.assertEqual(self.ask("replay", self.trace, *ENGINE, code=0)["steps"]["checked"], steps)

    def origin(self):
        return self.info()["device"]["origin"]


class Opened(LoadingTest):
    def test_by_full_path(self):
        self.records(OPENS, "dlopen", self.driver)

    def test_by_relative_path(self):
        self.records(OPENS, "dlopen", "./" + os.path.relpath(self.driver))

    def test_by_a_path_from_origin(self):
        self.link("cuda")
        self.records(self.copy("opens"), "dlopen", "$ORIGIN/cuda", "dlopen", "${ORIGIN}/cuda", steps=6)

    def test_by_any_name_that_a_search_finds(self):
        for name in ("libcuda.so", "libcuda.so.580.1.2", "anything.so"):
            with self.subTest(name):
                self.link(f"driver/{name}")
                self.records(self.copy("opens"), "dlopen", name)
                self.assertIn(f"loaded {INTERPOSER}\n", self.output)

    def test_by_path_once_the_interposer_has_loaded_it(self):
        names = ["libcuda.so.1", self.driver, self.link("a link")]
        self.records(OPENS, *(word for name in names for word in ("dlopen", name)), steps=9)

    @needs_namespaces
    def test_into_a_new_namespace_by_path(self):
        self.records(OPENS, "dlmopen", self.driver)

    @needs_namespaces
    def test_into_a_new_namespace_through_the_callers_rpath(self):
        self.link("driver/anything.so")
        self.records(self.copy("opens"), "dlmopen", "anything.so")

    @needs_namespaces
    def test_a_way_around_the_interposer_fails_the_run(self):
        self.link("cuda")
        # The loader expands only after it has asked the auditor, which knows $ORIGIN at a path's start alone.
        self.record(self.copy("opens"), "dlopen", "/$ORIGIN/cuda", code=3)
        self.assertIn("/cuda, whose calls were not recorded. The interposer could not", self.said)


class Linked(LoadingTest):
    def test_through_rpath_or_runpath(self):
        for name in ("libcuda.so.1", "libnvcuda.so"):
            self.link(f"driver/{name}")
            for program in ("needs_with_rpath", "needs_with_runpath"):
                with self.subTest(name, program=program):
                    self.records(self.copy(program, needing=name), "linked", "-")

    def test_by_full_path(self):
        self.records(self.copy("needs_with_rpath", needing=self.driver), "linked", "-")

    @unittest.skipIf(SANITIZED, "the sanitizer's symbolizer would preload the driver too, and cannot")
    def test_preloaded(self):
        self.records("env", f"LD_PRELOAD={self.driver}", OPENS, "linked", "-")


class Children(LoadingTest):
    def test_a_child_and_an_exec(self):
        self.record("sh", "-c", '"$0" dlopen "$1"; exec "$0" dlopen "$1"', OPENS, self.driver)
        self.assertEqual([self.info(name)["steps"] for name in ("t", "t.process2")], [3, 3])

    def test_with_a_library_path_of_its_own(self):
        folder = self.link("libcuda.so.1").parent
        self.records("env", f"LD_LIBRARY_PATH={folder}", OPENS, "dlopen", "libcuda.so.1")

    def test_with_no_library_path_on_a_named_driver(self):
        program = ["env", "-u", "LD_LIBRARY_PATH", OPENS, "dlopen", "libcuda.so.1"]
        self.records(*program, options=["--driver", self.driver])

    def test_without_the_auditor(self):
        self.records("env", "-u", "LD_AUDIT", OPENS, "dlopen", "libcuda.so.1")


class OtherDriver(LoadingTest):
    def ways_to_choose(self, other):
        yield [OPENS, "dlopen", other]
        yield [self.copy("needs_with_rpath", needing=other), "linked", "-"]
        yield [self.copy("needs_with_rpath", needing=other.name), "linked", "-"]
        runpath = self.copy("needs_with_runpath", needing=other.name)
        yield ["env", f"LD_LIBRARY_PATH={INTERPOSER.parent}", runpath, "linked", "-"]
        yield ["env", f"LD_LIBRARY_PATH={other.parent}", OPENS, "dlopen", other.name]
        if not SANITIZED:
            yield [OPENS, "dlmopen", other]

    def test_the_program_keeps_it_and_the_run_fails(self):
        other = self.other()
        for program in self.ways_to_choose(other):
            with self.subTest(program):
                self.record(*program, code=3)
                self.ran_on(other, instead_of=self.driver)
                self.assertIn(f"loaded the driver {other}, whose calls were not recorded", self.said)
                self.assertIn(f"{self.driver}: name it with --driver", self.said)

    def test_beside_a_recorded_one_it_fails_the_run_too(self):
        self.trace.write_bytes(mishaps_test.OLD)
        # Only its soname says that this is a driver.
        other = self.other("anything.so")
        self.record("sh", "-c", '"$0" dlopen libcuda.so.1 && "$0" dlopen "$1"', OPENS, other, code=3)
        self.assertIn(f"loaded the driver {other}", self.said)
        self.assertEqual(self.trace.read_bytes(), mishaps_test.OLD)

    def test_it_is_reported_under_a_limit_on_file_sizes(self):
        self.record(OPENS, "dlopen", self.other(), code=3, file_limit=4096)
        self.assertIn("whose calls were not recorded", self.said)

    def test_a_named_driver_replaces_it_and_says_so(self):
        other = self.other()
        for program in self.ways_to_choose(other):
            with self.subTest(program):
                self.record(*program, options=["--driver", self.driver])
                self.ran_on(self.driver, instead_of=other)
                self.assertIn(f"loaded {other}; --driver replaced that with {self.driver}", self.said)
                self.assertEqual(self.info()["steps"], 3)

    def test_it_is_recorded_once_it_is_named(self):
        """Laid out as ZLUDA is, and loaded as d4r's bridge does."""
        other = self.other("libnvcuda.so")
        (self.folder / "libcuda.so").symlink_to(other.name)
        self.record(OPENS, "dlopen", self.folder / "libcuda.so", "dlopen", other, options=["--driver", other])
        self.ran_on(other, instead_of=self.driver)
        self.assertNotIn("replaced", self.said)
        self.assertEqual((self.info()["steps"], self.origin()), (6, "cpu"))

    def test_a_driver_may_wrap_another_and_have_its_own_soname(self):
        other = self.other()
        wrapper = self.copy("wrapping_driver.so", needing=other)
        (self.folder / "driver/libwrapping.so").symlink_to(wrapper)
        program = [self.copy("opens"), "dlopen", wrapper, "dlopen", "libwrapping.so"]
        self.record(*program, options=["--driver", wrapper])
        self.ran_on(other, instead_of=self.driver)
        self.assertEqual(self.info()["steps"], 6)


class Surroundings(LoadingTest):
    def install(self, name):
        prefix = self.folder / name
        (prefix / "bin").mkdir(parents=True)
        shutil.copytree(INTERPOSER.parent, prefix / "lib/lockstep/interposer", symlinks=True)
        for library in BUILD.glob("lib/*.so*"):  # The bundle's.
            (prefix / "lib" / library.name).symlink_to(library.resolve())
        self.lockstep = shutil.copy(LOCKSTEP, prefix / "bin")

    def test_the_users_auditor_is_kept(self):
        prefix = ["env", f"LD_AUDIT={BIN / 'users_auditor.so'}"]
        self.records(OPENS, "dlopen", "the-driver", "dlopen", self.driver, steps=6, prefix=prefix)

    def test_the_users_preload_is_kept_whatever_static_tls_it_has(self):
        library = (BIN / "large_tls.so").resolve()
        self.records(OPENS, "dlopen", self.driver, prefix=["env", f"LD_PRELOAD={library}"])
        self.assertIn(f" {library}\n", self.output)

    def test_the_users_tunables_are_kept(self):
        setting = "glibc.malloc.arena_max=3"
        prefix = ["env", f"GLIBC_TUNABLES={setting}", f"LD_PRELOAD={BIN / 'large_tls.so'}"]
        self.record("printenv", "GLIBC_TUNABLES", code=3, prefix=prefix)
        self.assertIn(setting, self.output.strip().split(":"))

    def test_an_install_path_with_spaces(self):
        self.install("my tools")
        self.records(OPENS, "dlopen", self.driver)

    def test_an_install_path_that_the_loader_would_pass_over_is_refused(self):
        self.install("x" * 220)
        self.record(OPENS, "dlopen", self.driver, code=2)
        self.assertIn("move Lockstep", self.said)
