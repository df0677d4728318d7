#pragma once

// A harness defines test() and make_seeds(). tests/README.md says how they are run.

#include <filesystem>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace lockstep::fuzz {

/// Refuses bad input with an Error. Any other exception is a fault.
void test(ByteView input);

/// Inputs that test() accepts.
std::vector<Bytes> make_seeds();

/// For a promise that the code under test has made.
void require(bool holds, const char* promise);

/// Runs a part whose refusal must not keep the input from the next. Returns whether it was accepted.
template <class Part>
bool attempt(const Part& part) {
  try {
    part();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// The files under a folder of the source tree whose names end so, sorted.
std::vector<std::filesystem::path> source_files(std::string_view folder, std::string_view ending);
std::vector<Bytes> read_source_files(std::string_view folder, std::initializer_list<const char*> endings);

/// In a folder that lasts as long as the process.
std::filesystem::path scratch_path(std::string_view name);
std::filesystem::path scratch_file(std::string_view name, ByteView contents);

Bytes to_bytes(std::string_view text);
/// As PowerShell saves ASCII: with a byte order mark and CRLF.
Bytes as_utf16(ByteView text);

}  // namespace lockstep::fuzz
