"""Only base/output/ writes, moves or removes a file, so that its rules hold for every command."""

import re
import unittest

from layers_test import NOT_THE_PRODUCT, SOURCE, sources

# Each way to change a file, and who may use it apart from base/output/ and base/os/.
WAYS = {
    r"\b(o?fstream|fopen|freopen|O_WRONLY|O_CREAT|O_TRUNC)\b": (),
    r"\b(StdOFStream|png_image_write_to_file)\b|Imf::\w*OutputFile \w+\((?!stream)": (),
    r"\b(rename|unlink|copy_file|resize_file|create_symlink|create_hard_link)\(": (),
    r"\b(fs|filesystem|std)::remove(_all)?\(|\b(fs|filesystem)::copy\(": ("base/file.cpp",),
    r"\bwrite_file\(": ("base/file.",),
    r"\bFile::create\((?!\w+\.draft\(\))": ("base/file.cpp", "trace/storage/chunk_pipeline.cpp"),
    r"\bopen_to_append\(": ("report/folder.cpp",),
    r"base/output/draft\.h": ("capture/recorder/",),
    r"\b(Writer \w+|Writer>|writer_?)[({](?![\w.]*draft)": ("trace/writer.cpp",),
}
PYTHON_WRITES = re.compile(
    r"""open\([^)\n]*["'][wax][b+]?["']|\.(write_text|write_bytes|unlink|rename|touch|tofile|savez?)\(
    |\b(shutil|os)\.(copy\w*|move|rmtree|remove|replace)\(""",
    re.VERBOSE,
)
# A descriptor, and a file in a temporary folder.
PYTHON_MAY = ('open(2, "w"', "np.save(Path(folder, name)")


def writes(files):
    found = []
    for path, text in files.items():
        # A member that is bound to another's Writer opens nothing.
        code = re.sub(r"//.*|writer_\(writer\)", "", text)
        for way, allowed in WAYS.items():
            if not path.startswith(("base/output/", "base/os/", *NOT_THE_PRODUCT, *allowed)):
                found += [f"{path}: {use[0]}" for use in re.finditer(way, code)]
    return found


def python_writes(text):
    lines = (line for line in text.splitlines() if not any(use in line for use in PYTHON_MAY))
    return [line for line in lines if PYTHON_WRITES.search(line)]


class OneWriterTest(unittest.TestCase):
    def test_no_other_file_writes(self):
        self.assertEqual(writes(sources()), [], "write through base/output/output_file.h")

    def test_one_that_does_is_found(self):
        for use in (
            "std::ofstream file(path);",
            'std::fopen(name, "w");',
            "write_file(path, bytes);",
            "File::create(path).append(bytes);",
            "fs::remove(path);",
            "std::filesystem::rename(from, to);",
            "trace::Writer writer(path, header);",
        ):
            self.assertEqual(len(writes({"tools/a.cpp": use})), 1, use)
            self.assertEqual(writes({"base/output/a.cpp": use}), [])
        self.assertEqual(writes({"tools/a.cpp": "trace::Writer writer(file.draft(), header);"}), [])

    def test_the_python_package_leaves_writing_to_the_program(self):
        modules = list((SOURCE / "python/lockstep").glob("*.py"))
        self.assertTrue(modules)
        self.assertEqual([line for path in modules for line in python_writes(path.read_text())], [])
        self.assertEqual(len(python_writes('open(path, "wb")\npath.write_text("")\nopen(path, "rb")')), 2)


if __name__ == "__main__":
    unittest.main()
