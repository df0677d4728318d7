"""`lockstep devices`."""

import json
import os
import unittest

from harness import CUDA_ON_CPU_DRIVER, SOURCE
from hip_mock import ROCM_6, ROCM_7, MockTest, skip_all

try:
    from jsonschema import Draft202012Validator
except ImportError as missing:
    skip_all(f"Python has no {missing.name}")

SCHEMA = json.loads((SOURCE / "schemas/inventory.schema.json").read_text())


class DevicesTest(MockTest):
    def inventory(self, *options, code=0):
        """Each engine's entry, with its devices."""
        result = self.json("devices", *options, code=code)
        Draft202012Validator(SCHEMA).validate(result)
        for name in ("devices", "engines"):
            for entry in result[name]:
                self.assertEqual(entry.keys(), SCHEMA["properties"][name]["items"]["properties"].keys())
        return {
            entry["engine"]: entry
            | {"devices": [d for d in result["devices"] if d["engine"] == entry["engine"]]}
            for entry in result["engines"]
        }

    def test_each_engine_has_a_device_or_a_reason(self):
        engines = self.inventory()
        self.assertEqual(list(engines), ["cuda", "shim", "hip", "cpu"])
        for entry in engines.values():
            self.assertEqual(entry["available"], bool(entry["devices"]))
            self.assertEqual(entry["available"], entry["reason"] is None)
        self.assertIn("--library", engines["shim"]["reason"])
        self.assertEqual(engines["cpu"]["devices"][0]["name"], "Lockstep CPU")

    def test_a_hip_device_is_described(self):
        os.environ["HIP_MOCK_TARGET"] = "gfx90a:sramecc+:xnack-"
        for library, version in ((ROCM_6, "HIP 6.3.42134"), (ROCM_7, "HIP 7.1.25424")):
            [device] = self.inventory("--library", library)["hip"]["devices"]
            fields = ("name", "architecture", "wave_size", "memory", "runtime", "driver", "eligible")
            expected = ["HIP mock", "gfx90a", 64, 16 << 30, version, version, True]
            self.assertEqual([device[field] for field in fields], expected)
        text = self.lockstep("devices", "--library", ROCM_7).stdout
        self.assertRegex(
            text, r"hip +0: HIP mock \(gfx90a, wave 64, 16.* GiB, runtime HIP 7.1.*\): eligible"
        )
        self.assertRegex(text, r"shim +unavailable: .* is not a CUDA driver")

    def test_a_cuda_library_is_described_as_driver_and_as_shim(self):
        library = CUDA_ON_CPU_DRIVER[-1]
        engines = self.inventory("--library", library)
        self.assertIn("is not a HIP runtime", engines["hip"]["reason"])
        for [device] in (engines["shim"]["devices"], self.inventory(*CUDA_ON_CPU_DRIVER)["cuda"]["devices"]):
            self.assertEqual((device["architecture"], device["wave_size"]), ("sm_89", 32))
            self.assertRegex(device["driver"], r"CUDA \d+\.\d")

    def test_a_runtime_that_fails_takes_nothing_down(self):
        for defect, saying in (
            ("crash", "signal 11"),
            ("no-device", "hipErrorNoDevice"),
            ("rocm5", "HIP 5.7"),
        ):
            os.environ["HIP_MOCK_DEFECT"] = defect
            engines = self.inventory("--library", ROCM_7)
            self.assertIn(saying, engines["hip"]["reason"])
            self.assertTrue(engines["cpu"]["available"])
            self.inventory("--engine", "hip", "--library", ROCM_7, code=3)

    def test_the_runtime_is_found_under_rocm_path(self):
        (self.folder / "lib").mkdir()
        (self.folder / "lib" / ROCM_7.name).symlink_to(ROCM_7)
        if "no HIP runtime" not in (self.inventory()["hip"]["reason"] or ""):
            self.skipTest("this machine's own runtime comes first")
        os.environ["ROCM_PATH"] = str(self.folder)
        self.assertTrue(self.inventory()["hip"]["available"])

    def test_an_overridden_architecture_is_an_error_unless_allowed(self):
        for name in ("HSA_OVERRIDE_GFX_VERSION", "HSA_OVERRIDE_GFX_VERSION_0"):
            os.environ[name] = "11.0.0"
            [device] = self.inventory("--library", ROCM_7, code=2)["hip"]["devices"]
            self.assertFalse(device["eligible"])
            self.assertIn(f"{name}=11.0.0", device["reason"])
            self.assertIn(name, self.lockstep("devices", code=2).stderr)
            [device] = self.inventory("--library", ROCM_7, "--allow-gfx-override")["hip"]["devices"]
            self.assertTrue(device["eligible"])
            self.inventory("--engine", "cpu")
            os.environ[name] = ""
        self.inventory("--library", ROCM_7)


if __name__ == "__main__":
    unittest.main()
