#pragma once

#include <string>

#include "base/file.h"

namespace lockstep::test {

/// A file that nvcc made from fixtures/sample.cu.
inline Bytes module_fixture(const std::string& name) {
  return read_file(LOCKSTEP_SOURCE_DIR "/tests/module/fixtures/" + name);
}

inline std::string module_fixture_text(const std::string& name) {
  return std::string(as_text(module_fixture(name)));
}

/// `body` after the three lines that every module starts with.
inline std::string ptx_module(const std::string& body) {
  return ".version 8.7\n.target sm_89\n.address_size 64\n" + body;
}

}  // namespace lockstep::test
