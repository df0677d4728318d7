"""On Windows too, `cpu` gives the bits that NVIDIA hardware gave."""

from harness import CORPORA, CPU, SOURCE
from wine import WineTest

CONFORMANCE = sorted((CORPORA / "conformance").glob("*.lockstep"))


class Bits(WineTest):
    def replay(self, trace):
        policy = trace.with_suffix(".toml")
        result = self.json("replay", trace, *CPU, *(("--policy", policy) if policy.exists() else ()))
        self.assertGreater(result["steps"]["checked"], 0)

    def test_the_conformance_corpus(self):
        self.assertGreater(len(CONFORMANCE), 10)
        for trace in CONFORMANCE:
            with self.subTest(trace.stem):
                self.replay(trace)

    def test_traces_of_every_released_format(self):
        traces = sorted((SOURCE / "tests/trace").glob("format-*.lockstep"))
        self.assertGreater(len(traces), 3)
        for trace in traces:
            with self.subTest(trace.stem):
                self.on_both("check", trace)
                self.on_both("dump", trace)
