"""What `lockstep port` writes. compiled_test.py compiles it."""

import re
import shutil
import tomllib
from pathlib import Path

from harness import CORPORA, CPU
from program import BLUR, FILL, HUGE, LONG, NAMES, PACKED, SCALE
from recorded import PROGRAM, RECORD, RecordedTest


class PortTest(RecordedTest):
    def setUp(self) -> None:
        super().setUp()
        self.ports = self.folder / "new" / "ports"

    def port(self, *options: str, code: int = 0) -> str:
        return self.lockstep("port", self.trace, "-o", self.ports, *options, code=code).stdout

    def sources(self) -> dict[str, Path]:
        """By recorded name."""
        return {
            re.findall("Recorded as: (.*)", file.read_text())[0]: file for file in self.ports.glob("*.hip")
        }

    def code(self, kernel: str) -> str:
        """On one line, with no comments."""
        text = " ".join(re.sub("//.*", "", self.sources()[kernel].read_text()).split())
        return text.replace("( ", "(")

    def toml(self, name: str) -> dict:
        return tomllib.loads((self.ports / f"{name}.toml").read_text())

    def contents(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in self.ports.iterdir()}

    def test_each_kernel_has_a_short_file_name_of_its_own(self) -> None:
        self.port()
        stems = {name: file.stem for name, file in self.sources().items()}
        self.assertEqual(set(stems), set(NAMES))
        self.assertEqual(len({stem.lower() for stem in stems.values()}), len(NAMES))
        self.assertEqual(
            [stems[name] for name in (BLUR, *SCALE, HUGE)], ["blur", "scale_1", "scale_2", "huge"]
        )
        self.assertIn("AddFunctor", stems[LONG[0]])
        renamed = [PACKED, *SCALE, *LONG, HUGE, "class", "a$b"]
        self.assertEqual(self.toml("ports")["kernels"], {name: stems[name] for name in renamed})
        for name in renamed:
            self.assertIn(f'extern "C" __global__ void {stems[name]}(', self.code(name))
        listed = [line.split()[0] for line in (self.ports / "d4r-kernels.txt").read_text().splitlines()]
        self.assertEqual(listed, sorted(NAMES))

    def test_declarations(self) -> None:
        self.port()
        for name, part in (
            (
                BLUR,
                "namespace fx { __global__ void __launch_bounds__(64) blur(float* out0, const float* in1,",
            ),
            (BLUR, "__constant__ float weights[2] = { 0.25f, 0.5f, };"),
            (BLUR, "__device__ unsigned int count;"),
            (BLUR, "extern __shared__"),
            (FILL, "template <class T0, int N1> __global__ void fill(T0* out0, T0 value1) { }"),
            (FILL, "template __global__ void fill<float, 4>(float*, float);"),
            (
                PACKED,
                "{ float* out_at_0; int value_at_8; float value_at_12; float value_at_16; unsigned char",
            ),
        ):
            self.assertIn(part, self.code(name))
        self.assertNotRegex(self.code(BLUR), "unrelated")
        self.assertNotRegex(self.code(FILL), "weights|__shared__|launch_bounds")
        comments = self.sources()[BLUR].read_text()
        self.assertIn("// +0, read and written: buffer 1 + 256 (4 rows of 96 bytes, pitch 128)", comments)
        self.assertIn("// +8, read: buffer 2", comments)
        self.assertIn("// +16 = -1, -2\n", comments)

    def test_the_policy_passes_only_identical_bits_until_it_is_loosened(self) -> None:
        self.port()
        policy = self.ports / "policy.toml"
        shape = {"type": "f32", "width": 24, "height": 4, "pitch": 128}
        self.assertEqual(self.toml("policy")["rule"][0], {"kernel": BLUR, "parameter_offset": 0} | shape)
        self.assertEqual(self.toml("policy")["rule"][1]["variable"], "count")
        replay = ("replay", self.trace, *CPU, "--policy", policy)
        self.lockstep(*replay)
        port = self.faulty("twin") / "twin.ptx"
        port.write_text(port.read_text().replace("0f40400000", "0f40000040"))
        self.lockstep(*replay, "--native", port.parent, code=1)
        policy.write_text(policy.read_text().replace("# max_abs", "max_abs"))
        self.lockstep(*replay, "--native", port.parent)

    def test_the_policy_suits_the_corpus_and_a_trace_of_readbacks(self) -> None:
        readbacks = self.folder / "readbacks.lockstep"
        self.lockstep(*RECORD, "-o", readbacks, "--goldens", "readbacks", *PROGRAM)
        for trace in (
            readbacks,
            *(CORPORA / f"{name}.lockstep" for name in ("surfaces", "buffers", "denoiser")),
        ):
            self.lockstep("port", trace, "-o", self.ports)
            self.assertTrue(self.toml("policy")["rule"])
            self.lockstep("replay", trace, *CPU, "--frames", 1, "--policy", self.ports / "policy.toml")
            shutil.rmtree(self.ports)

    def test_running_it_again_only_adds(self) -> None:
        self.port("--kernel", "packed", "--kernel", "twin")
        self.sources()[PACKED].rename(self.ports / "mine.hip")
        for file in self.ports.iterdir():
            file.write_text(file.read_text() + ("// mine" if file.suffix == ".hip" else "# mine"))
        before = self.contents()
        self.assertNotIn("wrote", self.port("--kernel", "packed", "--kernel", "twin"))
        self.assertEqual(self.contents(), before)

        self.port("--kernel", "scale*", "--kernel", "twin", "--skip-kernel", "scale<2>")
        after = self.contents()
        self.assertEqual(set(after) - set(before), {"scale_1.hip"})
        self.assertTrue(all(after[name].startswith(text) for name, text in before.items()))
        self.assertEqual(set(self.toml("ports")["kernels"]), {PACKED, SCALE[0]})
        self.assertEqual([rule["kernel"] for rule in self.toml("policy")["rule"]], [PACKED, "twin", SCALE[0]])
        self.assertEqual([run["kernel"] for run in self.toml("suite")["run"]], [[PACKED, "twin"], [SCALE[0]]])

    def test_a_users_own_files_stay_as_they_are(self) -> None:
        self.ports.mkdir(parents=True)
        for name in ("policy.toml", "suite.toml", "present.hip", "twin.ptx"):
            (self.ports / name).write_text("" if name == "present.hip" else "# mine\n")
        before = self.contents()
        self.port("--kernel", "present", "--kernel", "twin", "--kernel", "fx::blur")
        self.assertEqual({name: text for name, text in self.contents().items() if name != "blur.hip"}, before)

    def test_a_selection_of_nothing_writes_nothing(self) -> None:
        for options in (("--kernel", "twin", "--kernel", "twim"), ("--skip-kernel", "*")):
            self.refused("port", self.trace, "-o", self.ports, *options, code=2, saying="kernel")
        self.assertFalse(self.ports.exists())
