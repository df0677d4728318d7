"""A loop that is compiled for AVX-512 uses wide registers. When it does not, only its time shows it."""

import re
import subprocess
import sys
import unittest

OBJDUMP, *LIBRARIES = sys.argv[1:]
LOOP = re.compile(r"^\w+ <(auto lockstep::compare::detail::with_avx512<.*)>:\n((?:.+\n)+)", re.MULTILINE)


class VectorisedTest(unittest.TestCase):
    def test_no_loop_is_left_scalar(self):
        command = [OBJDUMP, "--disassemble", "--demangle", "--no-show-raw-insn", *LIBRARIES]
        loops = LOOP.findall(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
        self.assertGreater(len(loops), 100)
        self.assertEqual([name for name, code in loops if not re.search("%[yz]mm", code)], [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
