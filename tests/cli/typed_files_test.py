"""Policies, suites, manifests and baselines as people save them."""

import shutil
import unicodedata

from harness import CORPORA, LockstepTest

SUITE = """# Données d'été
[[run]]
name = "débruiteur"
engine = "cpu"
trace = "mes données/été 1.lockstep"
native = "mes données/noyaux à moi"
policy = "mes données/règles.toml"
steps = "8:14"
time_floor = 1000
"""
POLICY = '# Règles\n[[rule]]\nname = "façade"\nkernel = "convolve"\ntype = "f16"\nmax_abs = 1\n'
SAVED_AS = [
    ("utf-8-sig", "\n"),
    ("utf-8", "\r\n"),
    ("utf-8-sig", "\r\n"),
    ("utf-16", "\r\n"),
    ("utf-16-le", "\r\n"),
    ("utf-16-be", "\n"),
    ("utf-32", "\n"),
]


class TypedFiles(LockstepTest):
    def setUp(self):
        super().setUp()
        data = self.folder / "mes données"
        native = shutil.copytree(CORPORA / "denoiser/native", data / "noyaux à moi")
        self.lockstep("manifest", shutil.copy(CORPORA / "denoiser.lockstep", data / "été 1.lockstep"), native)
        self.suite, self.baseline = self.folder / "ma suite.toml", self.folder / "référence.json"
        self.policy, self.manifest = data / "règles.toml", native / "d4r-kernels.txt"
        self.suite.write_text(SUITE, "utf-8")
        self.policy.write_text(POLICY, "utf-8")
        self.gate = ("gate", self.suite, "--baseline", self.baseline)
        self.lockstep(*self.gate, "--update-baseline")
        self.expected = self.outcome()
        self.assertEqual(self.expected[:2], ("débruiteur/cpu", "passed"))
        self.assertGreater(self.expected[2]["native"], 0)

    def outcome(self):
        (run,) = self.json(*self.gate)["runs"]
        return run["name"], run["outcome"], run["result"]["launches"], run["result"]["steps"]

    def assert_names(self, cause):
        self.assertIn(cause, self.lockstep(*self.gate, code=2).stderr)

    def test_each_encoding_and_line_end_gives_the_same_result(self):
        files = (self.suite, self.policy, self.manifest, self.baseline)
        texts = {file: file.read_text("utf-8") for file in files}
        for encoding, line_end in SAVED_AS:
            with self.subTest(encoding=encoding, line_end=line_end):
                for file, text in texts.items():
                    file.write_text(text, encoding, newline=line_end)
                self.assertEqual(self.outcome(), self.expected)

    def test_joined_files_have_a_mark_at_the_start_of_each(self):
        lines = self.manifest.read_text().splitlines(keepends=True)
        self.manifest.write_bytes(b"".join(line.encode("utf-8-sig") for line in lines))
        self.assertEqual(self.outcome(), self.expected)

    def test_a_backslash_separates_folders(self):
        for text in (SUITE.replace("/", "\\\\"), SUITE.replace("/", "\\").replace('"', "'")):
            self.suite.write_text(text, "utf-8")
            self.assertEqual(self.outcome(), self.expected)

    def test_a_backslash_that_toml_takes_for_an_escape_is_named(self):
        for path in (r"traces\new.lockstep", r"traces\quality.lockstep", r"C:\Users\a.lockstep"):
            self.suite.write_text(f'[[run]]\nengine = "cpu"\ntrace = "{path}"\n')
            self.assert_names("write paths with /")

    def test_another_encoding_is_named(self):
        for file, text in ((self.policy, POLICY), (self.suite, SUITE)):
            for encoding in ("cp1252", "mac-roman"):
                file.write_text(text, encoding)
                self.assert_names("save the file as UTF-8")

    def test_utf16_added_to_utf8_is_named_with_its_line(self):
        for file in (self.policy, self.manifest):
            before = file.read_bytes()
            file.write_bytes(before + "# more\r\n".encode("utf-16-le"))
            self.assert_names(f"{file.name}:{len(before.splitlines()) + 1}: it has a zero byte")
            file.write_bytes(before)

    def test_accents_in_a_folders_name_are_named(self):
        for name in ("données", "à moi"):
            self.suite.write_text(SUITE.replace(name, unicodedata.normalize("NFD", name)), "utf-8")
            self.assert_names("composed differently")

    def test_accents_that_only_look_the_same_are_named(self):
        self.suite.write_text(SUITE.replace("règles", unicodedata.normalize("NFD", "règles")), "utf-8")
        self.assert_names("composed differently")
        self.suite.write_text(SUITE, "utf-8")
        self.policy.rename(self.policy.with_name(unicodedata.normalize("NFD", self.policy.name)))
        self.assert_names("composed differently")

    def test_an_invisible_character_in_a_manifest_is_named(self):
        text = self.manifest.read_text()
        for typed in ("convolve\u200b ", "convolve\u00a0"):
            self.manifest.write_text(text.replace("convolve ", typed), "utf-8")
            self.assert_names("d4r-kernels.txt:2: the line has a character that is not ASCII")

    def test_a_figure_that_is_no_number_is_named(self):
        self.baseline.write_text(
            self.baseline.read_text("utf-8").replace('"native": 1.0', '"native": "1"'), "utf-8"
        )
        self.assert_names("needs a number for 'native'")
