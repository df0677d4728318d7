"""A policy's `metric`."""

import lockstep
import numpy as np
import pytest
from support import DENOISER, PROGRAM, run, write

GOLDEN = np.zeros((4, 8, 3), np.float32)
ACTUAL = GOLDEN + np.float32([0.5, 0.25, 0.125])


def policy(body, bounds="max = 1", rule='file = "*"'):
    write("rules/metrics.py", f"import numpy as np\ndef figure(golden, actual):\n    {body}\n")
    return write(
        "rules/policy.toml", f'[[rule]]\n{rule}\nmetric = {{ function = "metrics.py:figure", {bounds} }}'
    )


@pytest.mark.parametrize(
    ("bounds", "passes"),
    [("max = 0.5", True), ("max = 0.49", False), ("min = 0.5", True), ("min = 0.51, max = 1", False)],
)
def test_bounds(bounds, passes):
    result = lockstep.compare(GOLDEN, ACTUAL, policy=policy("return (actual - golden).max()", bounds))
    assert result.verdict == ("pass" if passes else "mismatch")
    assert ("metrics.py:figure is 0.5" in result.text) != passes


def test_channels_and_masks():
    rule = 'file = "*"\nchannels = "gb"\nmask = { x = 0, y = 0, width = 8, height = 1 }'
    body = "assert actual.shape == (4, 8, 2); return actual.sum()"
    assert lockstep.compare(GOLDEN, ACTUAL, policy=policy(body, "min = 9, max = 9", rule))


def test_other_limits_and_non_finite_values_still_count():
    assert not lockstep.compare(GOLDEN, ACTUAL, policy=policy("return 0", rule='file = "*"\nmax_abs = 0.1'))
    assert lockstep.compare(GOLDEN, ACTUAL * np.inf, policy=policy("return 0")).verdict == "mismatch"
    assert lockstep.compare(GOLDEN, ACTUAL, policy=policy("return np.nan")).verdict == "mismatch"


@pytest.mark.parametrize(
    ("body", "saying"),
    [
        ("return {}['key']", "line 3, in figure"),
        ("raise SystemExit(0)", "SystemExit"),
        ("pass", "not NoneType"),
        ("return False", "not bool"),
        ("return (golden == actual).all()", "not bool"),
        ("return '0'", "not str"),
    ],
)
def test_a_metric_that_fails_never_passes(body, saying):
    result = lockstep.compare(GOLDEN, ACTUAL, policy=policy(body))
    assert result.verdict == "incomplete" and saying in result.text


@pytest.mark.parametrize(
    ("metric", "saying"),
    [
        ('function = "metrics.py:figur", max = 1', "no function 'figur'"),
        ('function = "gone.py:figure", max = 1', "gone.py"),
        ('function = "broken.py:figure", max = 1', "line 1, in <module>\n"),
        ('function = "figure", max = 1', "a file and a function"),
        ('function = "metrics.py:figure"', "'min' or 'max'"),
        ('function = "metrics.py:figure", max = inf', "finite"),
        ('function = "metrics.py:figure", min = 2, max = 1', "over 'max'"),
    ],
)
def test_a_bad_policy_is_refused_even_if_nothing_differs(metric, saying):
    policy("return 0")
    write("rules/broken.py", "1 / 0")
    write("rules/policy.toml", f'[[rule]]\nfile = "*"\nmetric = {{ {metric} }}')
    with pytest.raises(lockstep.Error, match=saying):
        lockstep.compare(GOLDEN, GOLDEN, policy="rules/policy.toml")


def test_in_a_replay():
    write("native/convolve.py", "def kernel(launch):\n    launch.view(offset=16, dtype='f16')[:] = 2")
    rule = 'kernel = "convolve"\nparameter_offset = 16\ntype = "f16"\nwidth = 64\nheight = 48\nmax_abs = 1e4'
    options = {"engine": "cpu", "native": "native", "steps": 14}
    body = "assert golden.shape == (48, 64) and golden.max() > 100; return actual.mean()"
    assert (
        lockstep.replay(DENOISER, policy=policy(body, "min = 2, max = 2", rule), **options).steps.tolerated
        == 1
    )
    assert lockstep.replay(DENOISER, policy=policy(body, "max = 1", rule), **options).verdict == "mismatch"
    result = lockstep.replay(DENOISER, policy=policy("1 / 0", rule=rule), **options)
    assert result.verdict == "incomplete" and result.unchecked[0].step == 14
    assert "ZeroDivisionError" in result.text
    result = lockstep.replay(DENOISER, policy=policy("import os; os._exit(0)", rule=rule), **options)
    assert result.verdict == "incomplete", result.text
    command = (PROGRAM, "replay", DENOISER, "--engine=cpu", "--policy=rules/policy.toml")
    assert "no Python will do" in run(*command, code=3, LOCKSTEP_PYTHON="/no/python").stderr


def test_untouched_values_do_not_dilute_it():
    """The first resample_history writes zeros over zeros."""
    write(
        "native/resample_history.py", "def kernel(launch):\n    launch.view(offset=16, dtype='f16')[5:8] = 1"
    )
    rule = 'kernel = "resample_history"\nparameter_offset = 16\ntype = "f16"'
    counted = policy("return actual.size", "min = 3, max = 3", rule)
    assert lockstep.replay(DENOISER, engine="cpu", native="native", steps=19, policy=counted)


@pytest.mark.parametrize(
    ("body", "saying"),
    [("import os; os._exit(0)", "exited with status 0"), ("import os; os.kill(os.getpid(), 9)", "signal 9")],
)
def test_a_metric_that_ends_its_process_does_not_pass_the_command(body, saying):
    np.save("golden.npy", GOLDEN)
    np.save("actual.npy", ACTUAL)
    assert (
        saying in run(PROGRAM, "compare", "golden.npy", "actual.npy", "--policy", policy(body), code=2).stderr
    )


def test_a_metric_changes_nothing_else_in_the_report():
    np.save("golden.npy", GOLDEN)
    np.save("actual.npy", ACTUAL)
    command = (PROGRAM, "compare", "golden.npy", "actual.npy", "--flip", "--json=-", "--policy")
    file = policy("import os; os.write(1, b'noise'); return 0", rule='file = "*"\nmax_abs = 0.1')
    with_metric = run(*command, file, code=1).stdout
    write(file, file.read_text().partition("metric")[0])
    assert with_metric == run(*command, file, code=1).stdout


def test_a_difference_that_float64_would_hide_is_not_measured():
    file = policy("return abs(actual - golden).max()", "max = 0")
    result = lockstep.compare(np.uint64([2**60]), np.uint64([2**60 + 1]), policy=file)
    assert result.verdict == "incomplete" and "2**53" in result.text


def test_a_metric_and_a_kernel_each_get_their_own_neighbours():
    write("native/_shared.py", "VALUE = 2")
    write("rules/_shared.py", "VALUE = 7")
    write(
        "native/convolve.py",
        "def kernel(launch):\n    import _shared; launch.view(offset=16, dtype='f16')[:] = _shared.VALUE",
    )
    rule = 'kernel = "convolve"\nparameter_offset = 16\ntype = "f16"\nwidth = 64\nheight = 48\nmax_abs = 1e4'
    file = policy("import _shared; return actual.mean() * _shared.VALUE", "min = 14, max = 14", rule)
    result = lockstep.replay(
        DENOISER, engine="cpu", native="native", kernel="convolve", frames=(1, 2), policy=file
    )
    assert result and result.steps.tolerated >= 2, result.text


def test_in_a_gate():
    policy("return 0", rule='kernel = "convolve"\nparameter_offset = 16\ntype = "f16"')
    suite = f'[[run]]\ntrace = "{DENOISER}"\nengine = "cpu"\nsteps = "14:15"\npolicy = "rules/policy.toml"'
    gate = (PROGRAM, "gate", write("suite.toml", suite))
    run(*gate, "--shard=1/2", "--json=first.json")
    run(*gate, "--shard=2/2", "--json=second.json")
    run(PROGRAM, "merge", "first.json", "second.json")
    write("rules/metrics.py", "def figure(golden, actual): return 0.5")
    run(*gate, "--shard=2/2", "--json=second.json")
    assert "other suites" in run(PROGRAM, "merge", "first.json", "second.json", code=2).stderr

    write("rules/metrics.py", "1 / 0")
    done = run(*gate, code=2)
    assert "line 1, in <module>\n" in done.stdout and "\\x0a" not in done.stdout + done.stderr
