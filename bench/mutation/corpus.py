"""The corpus's kernels, and how a port of one is replayed."""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import lockstep

ROOT = Path(__file__).resolve().parents[2]
LOCKSTEP = str(Path(os.environ.get("LOCKSTEP_BUILD", ROOT / "build")) / "bin/lockstep")
TRACES = sorted(path.stem for path in (ROOT / "corpora").glob("*.lockstep"))
# No sound launch of the corpus takes a tenth of it, and some mutants never end.
TIME_LIMIT = "3"


@dataclass
class Kernel:
    name: str
    trace: Path
    ptx: str  # Of its whole module.
    steps: list[int]  # Its launches.
    folder: Path  # For its files.

    @property
    def policy(self) -> Path | None:
        path = self.trace.with_suffix("") / "policy.toml"
        return path if path.exists() else None

    @functools.cached_property
    def extracts(self) -> list[Path]:
        """A trace of each launch."""
        paths = [self.folder / f"{step}.lockstep" for step in self.steps]
        for step, path in zip(self.steps, paths, strict=True):
            command = [LOCKSTEP, "extract", str(self.trace), "--steps", f"{step}:{step}", "--all-memory"]
            subprocess.run([*command, "-o", str(path)], capture_output=True, check=True)
        return paths

    def write_port(self, ptx: str) -> None:
        (self.folder / "native").mkdir(parents=True, exist_ok=True)
        (self.folder / "native" / f"{self.name}.ptx").write_text(ptx)

    def replay_command(self, trace: Path) -> list[str]:
        native = str(self.folder / "native")
        return [
            LOCKSTEP,
            "replay",
            str(trace),
            "--engine",
            "cpu",
            "--native",
            native,
            "--time-limit",
            TIME_LIMIT,
        ]

    def replay(self, ptx: str, policy: Path | None) -> int:
        """Runs all its launches with `ptx` as the port, and returns the exit code."""
        self.write_port(ptx)
        command = self.replay_command(self.trace) + ["--kernel", self.name]
        done = subprocess.run(
            command + (["--policy", str(policy)] if policy else []),
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode not in (0, 1, 3):
            raise subprocess.CalledProcessError(done.returncode, done.args, done.stdout, done.stderr)
        return done.returncode


def kernels_of(name: str, folder: Path) -> list[Kernel]:
    """Each trace of the corpus has one module."""
    trace, ptx = ROOT / f"corpora/{name}.lockstep", folder / f"{name}.ptx"
    subprocess.run(
        [LOCKSTEP, "dump", trace, "--module", "1", "--ptx", "-o", ptx], capture_output=True, check=True
    )
    launches: dict[str, list[int]] = {}
    with lockstep.open(trace) as opened:
        for step in opened.steps:
            if step.launch is not None:
                launches.setdefault(step.launch.kernel, []).append(step.number)
    return [
        Kernel(kernel, trace, ptx.read_text(), steps, folder / name / kernel)
        for kernel, steps in launches.items()
    ]
