import os
import subprocess
import textwrap
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LOCKSTEP_BUILD", SOURCE / "build"))
PROGRAM = BUILD / "bin/lockstep"
CORPORA = SOURCE / "corpora"
DENOISER = CORPORA / "denoiser.lockstep"
POINTERS = CORPORA / "pointers.lockstep"
UPSCALER = CORPORA / "upscaler.lockstep"
SURFACES_PROGRAM = BUILD / "corpora/surfaces"


def write(name, text, encoding="utf-8"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding)
    return path


def run(*command, code=0, **variables):
    """Runs a command with more environment variables, and checks how it exits."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, check=False
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done
