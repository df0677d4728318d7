#pragma once

// What the corpus programs share besides the GPU: options, their kernels' file, and reporting.

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace lockstep::corpus {

/// Values by option, as in {"--frames", "4"}.
using Options = std::map<std::string, std::string>;

/// Runs `body` with `defaults` overridden by the command line. The exit code is 0, or 1 if a report was
/// wrong, or 2 after an exception, whose message goes to standard error.
int run_program(int argc, char** argv, Options defaults, const std::function<void(const Options&)>& body);

/// The path of a file in the running program's folder.
std::string beside_program(const std::string& name);

/// A file of GPU code, with the NUL that PTX text needs.
std::vector<char> read_module(const std::string& path);

/// Prints one result. `value` must be the same on every run, so never an address or a handle.
void report(const std::string& what, const std::string& value, bool right);

/// XXH3-64, in hex.
std::string checksum(std::span<const std::byte> bytes);

template <class T>
std::string checksum(const std::vector<T>& values) {
  return checksum(std::as_bytes(std::span(values)));
}

}  // namespace lockstep::corpus
