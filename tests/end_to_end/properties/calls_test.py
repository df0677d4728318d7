"""Random driver calls, recorded and replayed in every way, against the model in random_calls.cpp."""

import itertools
import os
import random
import re
import shutil
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import lockstep
from harness import BUILD, CPU, CUDA_ON_CPU_DRIVER, SOURCE, LockstepTest, seeds
from suites import SuiteTest, without_costs

PROGRAM = BUILD / "tests/random_calls"
MODES = {"steps": ("isolated", "chained"), "hashes": ("chained",), "readbacks": ("chained",)}


class Entry(NamedTuple):
    """What the model says of a step. `operation` is a launch's kernel."""

    operation: str
    changed: bool
    amount: int
    contents: bytes


class Run(NamedTuple):
    path: Path
    entries: dict[int, Entry]
    fault: int
    first_readback: int
    native: Path


def read_journal(path):
    with path.open("rb") as file:
        while line := file.readline():
            operation, changed, size, amount = line.decode().split()
            yield Entry(operation, changed == "1", int(amount), file.read(int(size)))


def plant(folder, amount):
    """A native add() that is wrong only when it is given this amount."""
    twice = (SOURCE / "tests/end_to_end/programs/support/faulty/add.ptx").read_text()
    once = f".reg .pred p; setp.eq.u32 p, a, {amount}; add.u32 v, v, a; @p add.u32 v, v, 1;"
    folder.mkdir()
    (folder / "add.ptx").write_text(twice.replace("mad.lo.u32 v, a, 2, v;", once))
    return folder


class RandomRunTest(LockstepTest):
    def for_each_seed(self, count, check):
        base = self.folder
        for seed in seeds(count):
            with self.subTest(LOCKSTEP_SEEDS=seed):
                self.folder = base / str(seed)
                self.folder.mkdir()
                check(seed)
                shutil.rmtree(self.folder)

    def record(self, seed, level):
        """Also pairs each step with its thread's next entry, and picks a launch to go wrong."""
        journals, path = self.folder / f"{level}-journals", self.folder / f"{level}.lockstep"
        journals.mkdir()
        with mock.patch.dict(os.environ, LOCKSTEP_SEED=str(seed), LOCKSTEP_JOURNAL=str(journals)):
            done = self.lockstep("record", "-o", path, "--goldens", level, "--driver", "cpu", "--", PROGRAM)
        self.assertNotIn("warning", done.stderr)
        self.lockstep("check", path)

        with lockstep.open(path) as trace:
            threads = {step.number: trace.calls[step.call - 1].thread for step in trace.steps}
            owners = {call.arguments[1]: call.thread for call in trace.calls if "MemAllocHost" in call.name}
        entries = {}
        for journal in journals.iterdir():
            numbers = [number for number, thread in threads.items() if thread == owners[int(journal.name)]]
            entries |= zip(numbers, read_journal(journal), strict=True)
        self.assertEqual(entries.keys(), threads.keys())

        adds = sorted((entry.amount, number) for number, entry in entries.items() if entry.operation == "add")
        amount, fault = random.Random(seed).choice(adds)
        readback = min(number for number in threads if number > fault and threads[number] == threads[fault])
        return Run(path, entries, fault, readback, plant(self.folder / f"{level}-native", amount))


class CallsTest(RandomRunTest):
    def check_goldens(self, run, level):
        """Memory starts as zeros, and each step changes what the model does: so all of it is the model's."""
        with lockstep.open(run.path) as trace:
            for step in trace.steps:
                entry, where = run.entries[step.number], f"step {step.number} at {level}"
                self.assertEqual(step.kernel or step.operation, entry.operation, where)
                if entry.operation == "readback":
                    self.assertTrue(step.host_data().tobytes() == entry.contents, where)
                changed = [entry.contents] if entry.changed and level != "readbacks" else []
                self.assertEqual([one.size for one in step.changed], list(map(len, changed)), where)
                if level == "steps":
                    self.assertTrue([step.after(one).tobytes() for one in step.changed] == changed, where)

    def check_replays(self, run, level, seed):
        ways = itertools.product(MODES[level], ((), ("--relocate",)))
        for nth, (mode, placement) in enumerate(ways):
            engines = [CPU, CUDA_ON_CPU_DRIVER]
            for engine in engines:
                with self.subTest(level=level, mode=mode, placement=placement, engine=engine[1]):
                    result = self.json("replay", run.path, *engine, "--mode", mode, *placement, code=None)
                    self.assertEqual((result["mismatches"], result["shortfalls"]), ([], []))
                    # Random calls may overwrite or free what a launch computed, before anything reads it.
                    for step in result["unchecked"]:
                        self.assertIn("no readback depends on it", step["reason"])
                    if level != "readbacks":
                        self.assertEqual(result["steps"]["checked"], len(run.entries))

            faulty = (*engines[(seed + nth) % 2], "--mode", mode, *placement, "--native", run.native)
            with self.subTest(level=level, faulty=faulty):
                self.check_fault(run, level, self.json("replay", run.path, *faulty, code=None))

    def check_fault(self, run, level, result):
        shows_at = run.first_readback if level == "readbacks" else run.fault
        # link() stores its parameter, a doubtful word, and only step goldens can show that it did no harm.
        linked = any(entry.operation == "link" for step, entry in run.entries.items() if step < shows_at)
        if level == "readbacks" and linked and result["verdict"] == "incomplete":
            differing = [step["step"] for step in result["unchecked"] if step["differences"]]
            self.assertEqual(differing, [shows_at])
        else:
            self.assertEqual((result["verdict"], result["first_mismatch"]["step"]), ("mismatch", shows_at))
        if result["mode"] == "isolated":
            self.assertEqual((result["steps"]["mismatched"], result["steps"]["unchecked"]), (1, 0))

    def test_traces_hold_what_the_model_does_and_replay_finds_a_fault_at_its_step(self):
        def check(seed):
            for level in MODES:
                run = self.record(seed, level)
                self.check_goldens(run, level)
                self.check_replays(run, level, seed)

        self.for_each_seed(3, check)


def dumps_in(folder):
    """The files of each dump in order, without the addresses that import may replace."""
    return [
        {
            str(path.relative_to(dump)): re.sub(rb"(alloc \d+) \w+", rb"\1", path.read_bytes())
            if path.name == "manifest.txt"
            else path.read_bytes()
            for path in dump.rglob("*.*")
        }
        for dump in sorted(folder.iterdir())
    ]


class FormatsTest(RandomRunTest, SuiteTest):
    def test_launches_survive_as_d4r_dumps(self):
        def check(seed):
            run = self.record(seed, "steps")
            dumps, again, imported = (self.folder / name for name in ("dumps", "again", "imported"))
            self.lockstep("export", run.path, "--step", "1:", "--format", "d4r", "-o", dumps, code=None)
            for dump in list(dumps.iterdir()):
                outputs = [path.read_bytes() for path in dump.glob("gpu-output/*")]
                entry = run.entries[int(dump.name.split("-")[1])]
                if outputs:
                    self.assertTrue(entry.contents in outputs, dump.name)
                # Dumps hold no surfaces, variables or pointers in memory.
                if not outputs or entry.operation == "link":
                    shutil.rmtree(dump)
            if not (written := dumps_in(dumps)):
                return
            counts.append(len(written))

            (modules := self.folder / "modules").mkdir()
            for module in range(1, self.json("info", run.path)["modules"] + 1):
                self.lockstep("dump", run.path, "--module", module, "-o", self.folder / "module")
                image = (self.folder / "module").read_bytes()
                (modules / f"{len(image)}.ptx").write_bytes(image)
            self.lockstep("import", dumps, "-o", imported, "--module", modules)
            self.assertEqual(self.json("replay", imported, *CPU)["steps"]["checked"], len(written))
            self.lockstep("export", imported, "--step", "1:", "--format", "d4r", "-o", again)
            self.assertTrue(dumps_in(again) == written)

        counts = []
        self.for_each_seed(3, check)
        self.assertTrue(counts, "no launch could be dumped")

    def test_results_survive_as_the_json_of_shards(self):
        def check(seed):
            run, choose = self.record(seed, "steps"), random.Random(seed)
            sound = {"trace": run.path, "engine": "cpu", "allow_other_goldens": True}
            faulty = sound | {"native": run.native, "relocate": choose.random() < 0.5}
            suite = self.suite(sound, faulty | {"name": "faulty", "mode": ["isolated", "chained"]})
            count = choose.randint(2, 5)
            files = [self.folder / f"{index}.json" for index in range(1, count + 1)]
            for index, file in enumerate(files, 1):
                self.lockstep("gate", suite, "--shard", f"{index}/{count}", "--json", file, code=None)
            choose.shuffle(files)
            merged = without_costs(self.json("merge", *files, code=1))
            self.assertEqual(merged, without_costs(self.json("gate", suite, code=1)))

        self.for_each_seed(3, check)
