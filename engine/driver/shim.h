#pragma once

#include <map>

#include "base/error_capture.h"
#include "engine/engine.h"

namespace lockstep::engine::driver {

/// What sets a translating library apart from NVIDIA's driver: the switches that steer it, the native kernels
/// that it is handed, and its log. Make it before the library is loaded.
class Shim {
 public:
  explicit Shim(const Settings& settings);
  Shim(const Shim&) = delete;
  Shim& operator=(const Shim&) = delete;
  ~Shim();

  /// Adds the library and the switches.
  void describe(Description& description) const;

  /// Takes in what the library has logged, and passes on what is not meant for us.
  void read_log();
  /// Adds what the log says of a launch of `kernel`, the only one since read_log().
  void report_launch(const std::string& kernel, LaunchReport& report);

 private:
  /// Returns whether the line was one of those that only we asked for.
  bool read_line(std::string_view line);

  std::string library_;
  mutable std::string version_;  ///< Worked out once, when it is first asked for.
  std::vector<std::string> switches_;
  bool user_wants_log_;
  ErrorCapture log_;
  std::map<std::string, bool> launched_natively_;  ///< By kernel, in the lines read last.
  std::map<std::string, std::string> misses_;      ///< Logged once, when the kernel is looked up.
};

}  // namespace lockstep::engine::driver
