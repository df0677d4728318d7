#pragma once

#include <csignal>
#include <cstdlib>

#include "replay/native/manifest.h"
#include "tests/replay/rig.h"

namespace lockstep::test {

/// A native folder.
struct Natives : TemporaryFolder {
  void put(const std::filesystem::path& name, const std::string& contents) const {
    create_directories((*this / name).parent_path());
    write_file(*this / name, as_bytes(contents));
  }
};

inline std::string manifest_line(const std::string& kernel, const std::string& ptx) {
  return fmt::format("{} {:016x}\n", kernel, replay::identity_of(ptx));
}

/// `words` are as mock_shim/mock.h lists them.
inline replay::Result run_on_shim(const std::filesystem::path& trace, const std::string& words,
                                  replay::Options options = {}) {
  ::setenv("LOCKSTEP_TEST_SHIM", words.c_str(), 1);
  ::setenv("HIP_VISIBLE_DEVICES", "-1", 1);  // A Radeon in this machine is not the shim's.
  std::signal(SIGABRT, SIG_DFL);             // Catch2 would report a worker's abort as a test's.
  options.engine = "shim";
  options.library = LOCKSTEP_BUILD_DIR "/tests/replay/native/libtest_shim.so";
  return replay::replay(trace::Reader(trace), options);
}

inline std::string fixture(const std::string& name) {
  return std::string(as_text(read_file(LOCKSTEP_SOURCE_DIR "/tests/module/fixtures/" + name)));
}

/// The modules that the shim compiles.
struct CompileLog : TemporaryFolder {
  std::string word() const { return "compiles:" + (*this / "log").string(); }
  std::string text() const {
    return exists(*this / "log") ? std::string(as_text(read_file(*this / "log"))) : "";
  }
};

inline std::string all_of(const std::vector<compare::Remark>& remarks) {
  std::string text;
  for (const compare::Remark& remark : remarks) text += to_string(remark) + '\n';
  return text;
}

inline std::string all_of(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

}  // namespace lockstep::test
