"""Suites over the corpus, in a folder of the test's."""

import json

from harness import CORPORA, LockstepTest

SURFACES = {"trace": CORPORA / "surfaces.lockstep", "engine": "cpu"}
FAULTY = {
    "name": "faulty",
    "trace": CORPORA / "upscaler.lockstep",
    "engine": "cpu",
    "frames": "1:2",
    "native": CORPORA / "upscaler/faulty",
}


def without_costs(value):
    if isinstance(value, dict):
        # A shard loads only its own steps' modules, so other variables may move.
        costs = ("seconds", "pages_read", "relocations")
        return {key: without_costs(item) for key, item in value.items() if key not in costs}
    return [without_costs(item) for item in value] if isinstance(value, list) else value


class SuiteTest(LockstepTest):
    def suite(self, *runs):
        lines = []
        for run in runs:
            lines.append("[[run]]")
            lines += [f"{key} = {json.dumps(value, default=str)}" for key, value in run.items()]
        path = self.folder / "suite.toml"
        path.write_text("\n".join(lines) + "\n")
        return path
