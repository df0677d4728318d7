"""Reading traces. Expected values come from the corpus's source, and from goldens recorded on NVIDIA."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import lockstep
import numpy as np
import pytest
from support import BUILD, CORPORA, DENOISER, POINTERS, PROGRAM, SOURCE, UPSCALER, run


def test_calls_steps_and_frames_agree():
    trace = lockstep.open(DENOISER)
    assert (len(trace.calls), len(trace.steps), len(trace.frames)) == (215, 101, 9)
    assert trace.info["device"]["origin"] == "nvidia"
    assert [step for frame in trace.frames for step in frame.steps] == list(trace.steps)
    assert all(frame.steps[-1].kernel == "present" for frame in trace.frames[:8])
    for step in trace.steps:
        assert ("Launch" in trace.calls[step.call - 1].name) == (step.operation == "launch")
    assert [step.number for step in trace.steps[-3:]] == [99, 100, 101]


def test_parameters():
    step = lockstep.open(POINTERS).step(2)
    launch = step.launch
    assert (launch.kernel, launch.grid, len(launch.parameters)) == ("sum_range", (1, 1, 1), 3)
    assert launch.parameters[1].value(np.uint64) == int(launch.parameters[0]) + 40
    assert (launch.pointer(0).resource.id, launch.pointer(0).offset) == (1, 40)
    assert list(launch.pointers) == [0, 8, 16]
    assert step.after(launch.pointer(2), "u32")[0] == step.before(launch.pointer(0), "u32", 10).sum()
    with pytest.raises(ValueError, match="8 bytes"):
        launch.parameters[0].value(np.float32)


def test_variables_and_host_data():
    trace = lockstep.open(POINTERS)
    step = trace.step(2)
    primes = next(resource for resource in step.resources if resource.name == "primes")
    assert step.before(primes, "u32").tolist() == [2, 3, 5, 7, 11, 13, 17, 19]
    assert trace.step(3).host_data("u32") == step.after(2, "u32")
    across_pages = trace.step(28)
    assert across_pages.after(8)[65532:65540].tobytes() == across_pages.host_data().tobytes()
    assert across_pages.before(8)[65535:65538].tolist() == [0x11, 0x33, 0x22]


def test_buffers_take_their_type_from_the_ptx_or_a_policy():
    step = lockstep.open(DENOISER).step(16)
    assert (step.before(3).dtype, step.before(3).shape) == (np.float16, (3072,))
    assert (step.before(12).dtype, step.before(12).shape) == (np.uint8, (18,))
    step = lockstep.open(DENOISER, CORPORA / "denoiser/policy.toml").step(16)
    assert step.before(step.launch.pointer(offset=0)).shape == (48, 64)
    assert step.before(3, shape=(-1, 2)).shape == (1536, 2)


def test_every_resource_is_what_export_writes(folder):
    trace = lockstep.open(UPSCALER)
    compared = 0
    for step in trace.frames[1].steps:
        run(PROGRAM, "export", UPSCALER, "--step", step.number, "--format", "npy", "-o", folder)
        for resource in step.resources:
            for role, read in ("input", step.before), ("golden", step.after):
                file = folder / f"step-{step.number}-{role}-array-{resource.id}.npy"
                if file.exists() and step.describe(resource).layout.element in ("f16", "f32"):
                    exported, ours = np.load(file).squeeze(), read(resource).squeeze()
                    assert (ours.dtype, ours.shape) == (exported.dtype, exported.shape)
                    assert ours.tobytes() == exported.tobytes()
                    compared += 1
    assert compared > 10


def test_any_order_and_any_thread_read_the_same():
    trace = lockstep.open(DENOISER)

    def read(number):
        return trace.step(number).after(1).tobytes()

    expected = {number: read(number) for number in range(1, 102)}
    order = random.Random(1).sample(list(expected), len(expected))
    with ThreadPoolExecutor(4) as pool:
        assert dict(zip(order, pool.map(read, order), strict=True)) == expected
    assert len(set(expected.values())) == 9


def test_e4m3_rounds_as_nvidia_did():
    for step in lockstep.open(DENOISER).steps:
        if step.kernel == "quantise":
            with np.errstate(over="ignore"):
                scaled = step.before(3, "f16") * np.float16(4)
            assert (lockstep.encode(scaled, "e4m3") == step.after(8, "e4m3")).all()


@pytest.mark.parametrize(
    ("element", "dtype", "one", "largest"),
    [
        ("e4m3", np.uint8, 0x38, 448),
        ("e5m2", np.uint8, 0x3C, 57344),
        ("bf16", np.uint16, 0x3F80, 255 * 2.0**120),
    ],
)
def test_every_finite_code_survives_a_round_trip(element, dtype, one, largest):
    codes = np.arange(np.iinfo(dtype).max + 1, dtype=dtype)
    values = lockstep.decode(codes, element)
    finite = np.isfinite(values)
    assert (values[one], values[finite].max()) == (1, largest)
    assert (lockstep.encode(values[finite], element) == codes[finite]).all()
    assert np.isnan(lockstep.decode(lockstep.encode([np.nan], element), element)).all()


def test_normalised_elements():
    assert lockstep.decode(np.int8([-128, -127, 127]), "snorm8").tolist() == [-1, -1, 1]
    assert lockstep.decode(np.uint32([1023 << 10 | 1 << 30]), "unorm10").tolist() == [[0, 1, 0, 1 / 3]]


@pytest.mark.parametrize(("goldens", "saying"), [("hashes", "only a hash"), ("readbacks", "no data")])
def test_what_a_trace_lacks_is_an_error(goldens, saying):
    run(PROGRAM, "dump", DENOISER, "--module", 1, "-o", "kernels")
    program = [BUILD / "corpora/denoiser", "--module", "kernels"]
    trace = lockstep.record(program, "run.lockstep", driver="cpu", goldens=goldens).open()
    with pytest.raises(lockstep.Error, match=saying):
        trace.step(14).after(2)


def test_bad_input(folder):
    with pytest.raises(lockstep.Error, match="missing.lockstep"):
        lockstep.open("missing.lockstep")
    damaged = bytearray(DENOISER.read_bytes())
    damaged[1000:200000:50] = bytes(len(damaged[1000:200000:50]))
    (folder / "damaged").write_bytes(damaged)
    with pytest.raises(lockstep.Error):
        [step.after(1) for step in lockstep.open("damaged").steps]
    with lockstep.open(DENOISER) as trace:
        step = trace.step(14)
        with pytest.raises(lockstep.Error, match="no step 102"):
            trace.step(102)
        with pytest.raises(lockstep.Error, match="no resource 99"):
            step.before(99)
        with pytest.raises(ValueError, match="does not fit"):
            step.before(1, np.float32, (48, 64))
        with pytest.raises(ValueError, match="give offset="):
            step.launch.pointer(0)
        with pytest.raises(ValueError, match="names no resource"):
            step.launch.pointer(offset=24)
    with pytest.raises(lockstep.Error, match="closed"):
        step.before(1)


@pytest.mark.parametrize("dtype", [object, str, [("field", object)]])
def test_memory_is_never_read_as_python_objects(dtype):
    step = lockstep.open(DENOISER).step(14)
    with pytest.raises(TypeError, match="cannot be read as"):
        step.after(step.changed[0], dtype)


def test_steps_can_be_keys():
    trace = lockstep.open(DENOISER)
    assert len({trace.step(14), trace.step(14), trace.step(15)}) == 2


def test_a_missing_extension_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "lockstep._core", None)
    with pytest.raises(lockstep.Error, match="no extension with which Python 3"):
        lockstep.open(DENOISER)


def test_steps_are_the_same_from_checkpoints_in_any_order():
    walked = lockstep.open(POINTERS)
    sought = lockstep.open(SOURCE / "tests/trace/format-3.lockstep")
    assert [len(frame.steps) for frame in sought.frames] == [len(frame.steps) for frame in walked.frames]
    for number in (62, 1, 30, 31, 29, 45, 2):
        ours, theirs = sought.step(number), walked.step(number)
        assert (ours.number, ours.launch, ours.resources) == (number, theirs.launch, theirs.resources)
        for resource in ours.resources:
            assert ours.after(resource, "u8").tobytes() == theirs.after(resource, "u8").tobytes()
    with pytest.raises(lockstep.Error, match="has no step 63"):
        sought.step(63)
