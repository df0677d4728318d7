"""A cut or a flipped bit never gives a crash, a hang or a pass, and what precedes it stays usable.

Every case goes through the Python package and `gate`, which take many in one process. The other commands get
a few cases for each kind of chunk, or all of them when LOCKSTEP_SEEDS is set.
"""

import functools
import json
import os
import random
import struct
import subprocess
from typing import NamedTuple

import lockstep
from harness import BUILD, CORPORA, CPU, SOURCE, seeds
from suites import SuiteTest, without_costs

HEADER_SIZE = 24  # Of the preamble too.
PREAMBLE = b"LOCK"


class Chunk(NamedTuple):
    kind: bytes
    start: int
    end: int


class Case(NamedTuple):
    """Without a bit to flip, the file ends at `offset`."""

    chunk: Chunk
    offset: int
    bit: int | None = None

    @property
    def is_cut(self):
        return self.bit is None

    def apply(self, whole):
        if self.is_cut:
            return whole[: self.offset]
        return whole[: self.offset] + bytes([whole[self.offset] ^ 1 << self.bit]) + whole[self.offset + 1 :]


def chunks_of(whole):
    chunks = [Chunk(PREAMBLE, 0, HEADER_SIZE)]
    while (start := chunks[-1].end) < len(whole):
        kind, size = struct.unpack_from("<4sI", whole, start)
        chunks.append(Chunk(kind, start, start + HEADER_SIZE + size))
    return chunks


def cases_in(chunk, choose):
    """A cut at its start, and a flip in its header and in its payload."""
    yield Case(chunk, chunk.start)
    yield Case(chunk, chunk.start + choose.randrange(HEADER_SIZE), choose.randrange(8))
    if chunk.kind != PREAMBLE:
        yield Case(chunk, choose.randrange(chunk.start + HEADER_SIZE, chunk.end), choose.randrange(8))


def random_cases(chunks, choose, cuts):
    for nth in range(cuts + cuts // 4):
        offset = choose.randrange(chunks[-1].end)
        chunk = next(chunk for chunk in chunks if offset < chunk.end)
        yield Case(chunk, offset, None if nth < cuts else choose.randrange(8))


def facts_of(step, goldens):
    contents = [step.after(one).tobytes() for one in step.changed] if goldens == "steps" else []
    host = step.host_data().tobytes() if step.operation in ("upload", "readback") else None
    return step.number, step.operation, step.launch and (step.kernel, step.launch.data), contents, host


class Subject:
    """A sound trace, and what it answers."""

    def __init__(self, test, path):
        self.test, self.path, self.whole = test, path, path.read_bytes()
        self.chunks = chunks_of(self.whole)
        with lockstep.open(path) as trace:
            self.goldens = trace.info["goldens"]
            self.facts = [facts_of(step, self.goldens) for step in trace.steps]
        self.answer = functools.cache(lambda command, steps: test.answer(command, path, steps))

        # A step is usable from the end of its chunk on.
        self.usable, steps, cut = {}, 0, test.folder / "prefix"
        for chunk in self.chunks:
            self.usable[chunk] = steps
            if chunk.kind == b"EVTS":
                cut.write_bytes(self.whole[: chunk.end])
                steps = lockstep.open(cut).info["steps"]
        test.assertEqual(steps, len(self.facts))


class DamageTest(SuiteTest):
    def run_with(self, *arguments, codes):
        command = [BUILD / "bin/lockstep", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        self.assertIn(done.returncode, codes, f"{arguments}\n{done.stdout}{done.stderr}")
        if done.returncode == 2:
            self.assertRegex(
                done.stderr, "damaged|cut off|not a Lockstep trace|selection is empty|no steps|asked for"
            )
        return done

    def answer(self, command, path, steps, codes=(0,)):
        """What the command says of the first steps, apart from whether the trace is complete."""
        selection = ("--steps", f":{steps}")
        if command == "dump":
            return self.run_with("dump", path, *selection, codes=[0]).stdout
        if command == "extract":
            self.run_with("extract", path, *selection, "-o", self.folder / "extract", codes=[0])
            path = self.folder / "extract"
        done = self.run_with("replay", path, *CPU, *selection, "--json", "-", codes=codes)
        result = without_costs(json.loads(done.stdout))
        self.assertEqual([result["steps"][key] for key in ("checked", "mismatched")], [steps, 0])
        return result["kernels"]

    def check_commands(self, subject, case, path):
        opens = case.chunk.kind not in (PREAMBLE, b"HEAD")
        refusal = [3] if case.is_cut and opens else [2]
        self.run_with("check", path, codes=[3] if case.is_cut and case.offset >= len("LOCKSTEP") else [2])
        self.run_with("replay", path, *CPU, codes=refusal)
        info = self.run_with("info", path, "--json", "-", codes=[0] if opens else [2])
        listing = self.run_with("dump", path, codes=[0] if opens else [2])
        self.assertTrue(subject.answer("dump", 10**9).startswith(listing.stdout))
        if opens and case.is_cut:
            self.assertFalse(json.loads(info.stdout)["complete"])

        # Past the damage a command may do without the chunk, but must then give the right answer.
        last, output = len(subject.facts), self.folder / "past"
        if self.run_with("extract", path, "--steps", f":{last}", "-o", output, codes=[0, 2]).returncode == 0:
            self.run_with("replay", output, *CPU, codes=[3] if case.is_cut else [0, 3])
        if steps := subject.usable[case.chunk]:
            codes = {
                "dump": [0],
                "replay": [3] if case.is_cut else [0, 2],
                "extract": [3] if case.is_cut else [0, 3],
            }
            for command, allowed in codes.items():
                if command == "replay" and steps == last and not case.is_cut:
                    steps -= 1  # A replay that skips nothing verifies the whole file first.
                self.assertEqual(self.answer(command, path, steps, allowed), subject.answer(command, steps))

    def check_package(self, subject, case, path, choose):
        usable = subject.usable[case.chunk]
        asked = [usable - 1, choose.randrange(usable)] if usable else []
        asked.append(choose.randrange(len(subject.facts)))
        for index in asked:
            try:
                with lockstep.open(path) as trace:
                    if case.is_cut:
                        self.assertEqual((trace.info["complete"], len(trace.steps)), (False, usable))
                    step = trace.step(subject.facts[index][0])
                    self.assertEqual(facts_of(step, subject.goldens), subject.facts[index])
            except lockstep.Error:
                if index < usable:
                    raise

    def check_gate(self, subject, cases, paths):
        runs = [
            {"name": path.name, "trace": path, "engine": "cpu", "allow_other_goldens": True} for path in paths
        ]
        done = self.run_with("gate", self.suite(*runs), "--json", "-", codes=[2])
        for case, run in zip(cases, json.loads(done.stdout)["runs"], strict=True):
            self.assertEqual(run["outcome"], "incomplete", case)
            if case.is_cut and subject.usable[case.chunk]:
                steps = run["result"]["steps"]
                self.assertEqual(
                    (steps["checked"], steps["mismatched"]), (subject.usable[case.chunk], 0), case
                )
            elif not case.is_cut:
                self.assertTrue(run["error"], case)

    def damage(self, path, cuts):
        subject = Subject(self, path)
        self.lockstep("replay", path, *CPU)
        for seed in seeds(1):
            with self.subTest(trace=path.name, LOCKSTEP_SEEDS=seed):
                choose = random.Random(seed)
                groups = {chunk: list(cases_in(chunk, choose)) for chunk in subject.chunks}
                cases = [case for group in groups.values() for case in group]
                cases += random_cases(subject.chunks, choose, cuts)
                by_kind = {chunk.kind: chunk for chunk in choose.sample(subject.chunks, len(subject.chunks))}
                sample = {case for chunk in by_kind.values() for case in groups[chunk]}

                paths = [self.folder / f"case-{nth}" for nth in range(len(cases))]
                for case, damaged in zip(cases, paths, strict=True):
                    damaged.write_bytes(case.apply(subject.whole))
                    with self.subTest(case=case):
                        self.check_package(subject, case, damaged, choose)
                        if case in sample or "LOCKSTEP_SEEDS" in os.environ:
                            self.check_commands(subject, case, damaged)
                self.check_gate(subject, cases, paths)
        return subject


class ReleasedTest(DamageTest):
    def test_format_1(self):
        self.damage(SOURCE / "tests/trace/format-1.lockstep", cuts=250)

    def test_format_2(self):
        self.damage(SOURCE / "tests/trace/format-2-mipmaps.lockstep", cuts=250)


class NewTest(DamageTest):
    def test_a_recording(self):
        path, program = self.folder / "recorded", BUILD / "tests/end_to_end/programs/bin/ring_buffer"
        self.lockstep("record", "-o", path, "--goldens", "hashes", "--driver", "cpu", "--", program)
        self.damage(path, cuts=250)

    def test_a_checkpoint_after_each_step(self):
        path = self.folder / "rewritten"
        subprocess.run([BUILD / "tests/rewrite_trace", CORPORA / "surfaces.lockstep", path], check=True)
        subject = self.damage(path, cuts=250)
        before_checkpoints = [steps for chunk, steps in subject.usable.items() if chunk.kind == b"CKPT"]
        self.assertEqual(before_checkpoints, list(range(1, len(subject.facts) + 1)))
