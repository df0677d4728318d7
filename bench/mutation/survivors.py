"""Explains a mutant that replay passes, without relying on replay's comparison or its rules.

`replay --save` writes what the mutant computes in each launch, from golden inputs. NumPy then compares all
memory with the goldens, and works out the policy's figures anew.
"""

import enum
import subprocess
import tomllib
from pathlib import Path
from typing import Any

import lockstep
import numpy as np
import numpy.typing as npt

from mutation.corpus import Kernel
from mutation.mutator import Mutation

Rule = dict[str, Any]
Array = npt.NDArray[Any]


class Explanation(enum.Enum):
    NEVER_RUNS = "never runs"
    SAME_MEMORY = "same memory"
    WITHIN_POLICY = "within the policy"
    NONE = "unexplained"


def codes(values: Array, element: str) -> Array:
    """Integers that are one apart for neighbouring values."""
    bits = values.view(f"u{values.itemsize}").astype(np.int64)
    if element not in ("f32", "f16", "e4m3"):
        return values.astype(np.int64)
    sign = 1 << (8 * values.itemsize - 1)
    return np.where(bits & sign, sign - bits, bits)


def numbers(values: Array, element: str) -> Array:
    return values.astype(np.float64) if values.dtype.kind == "f" else lockstep.decode(values, element)


def count_differing(one: Array, other: Array) -> int:
    return int(
        np.count_nonzero(np.frombuffer(one.tobytes(), np.uint8) != np.frombuffer(other.tobytes(), np.uint8))
    )


def tolerated_bytes(
    rule: Rule, golden: lockstep.Step, actual: lockstep.Step, what: int | lockstep.Pointer
) -> int:
    """How many differing bytes the rule covers there; none if they break one of its limits."""
    layout = golden.describe(what).layout
    if layout is None:
        return 0
    element = layout.element
    before, wanted, got = golden.before(what), golden.after(what), actual.after(what)
    if rule.get("channels") == "rgb":
        before, wanted, got = before[..., :3], wanted[..., :3], got[..., :3]
    if "width" not in rule and "whole" not in rule:
        old = codes(before, element)
        changed = (codes(wanted, element) != old) | (codes(got, element) != old)
        wanted, got = wanted[changed], got[changed]
    differing = count_differing(wanted, got)
    if differing == 0:
        return 0
    steps = np.abs(codes(got, element) - codes(wanted, element))
    right = numbers(wanted, element)
    with np.errstate(all="ignore"):
        errors = np.where(steps == 0, 0, np.abs(numbers(got, element) - right))
        peak = np.abs(right[np.isfinite(right)]).max(initial=1)
        holds = (
            20 * np.log10(peak / np.sqrt(np.mean(errors**2))) >= rule.get("min_psnr", -np.inf)
            and errors.max() <= peak * rule.get("max_abs_of_peak", np.inf)
            and steps.max() <= rule.get("max_steps", np.inf)
        )
    return differing if holds else 0


def rule_for(kernel: Kernel) -> Rule | None:
    rules = tomllib.loads(kernel.policy.read_text())["rule"] if kernel.policy else []
    return next((rule for rule in rules if kernel.name in np.atleast_1d(rule["kernel"])), None)


def compare(kernel: Kernel, extract: Path, saved: Path) -> Explanation:
    with (
        lockstep.open(extract, policy=kernel.policy) as one,
        lockstep.open(saved, policy=kernel.policy) as other,
    ):
        golden, actual = one.steps[0], other.steps[0]
        differing = sum(
            count_differing(golden.after(resource.id), actual.after(resource.id))
            for resource in golden.resources
        )
        if differing == 0:
            return Explanation.SAME_MEMORY
        rule = rule_for(kernel)
        if rule is None or golden.launch is None:
            return Explanation.NONE
        outputs: list[int | lockstep.Pointer] = [resource.id for resource in golden.changed]
        if "parameter_offset" in rule:
            outputs = [golden.launch.pointer(offset=rule["parameter_offset"])]
        tolerated = sum(tolerated_bytes(rule, golden, actual, what) for what in outputs)
        return Explanation.WITHIN_POLICY if tolerated == differing else Explanation.NONE


def explain(kernel: Kernel, mutation: Mutation) -> Explanation:
    saved = kernel.folder / "saved.lockstep"

    def runs_to_its_end(extract: Path) -> bool:
        saved.unlink(missing_ok=True)
        command = kernel.replay_command(extract) + ["--no-perturb", "--save", str(saved)]
        subprocess.run(command, capture_output=True, check=False)
        return saved.exists()

    kernel.write_port(mutation.apply(kernel.ptx, "trap;"))
    if all(runs_to_its_end(extract) for extract in kernel.extracts):
        return Explanation.NEVER_RUNS
    kernel.write_port(mutation.apply(kernel.ptx))
    found = {
        compare(kernel, extract, saved) if runs_to_its_end(extract) else Explanation.NONE
        for extract in kernel.extracts
    }
    return max(found, key=list(Explanation).index)
