#pragma once

#include "base/os/error_capture.h"
#include "engine/engine.h"

namespace lockstep::engine::driver {

/// What sets a translating library apart from NVIDIA's driver: the switches that steer it, the native kernels
/// that it is handed, and its log. Make it before the library is loaded.
///
/// d4r's builds choose between a native kernel and the translated one when a kernel is first looked up, and
/// log the choice then. The Linux build goes by the name alone, so it is shown the native folder only for the
/// kernels that the folder is meant for.
class Shim {
 public:
  explicit Shim(const Settings& settings);
  Shim(const Shim&) = delete;
  Shim& operator=(const Shim&) = delete;
  ~Shim();

  /// Adds the library and the switches.
  void describe(Description& description) const;

  /// Runs `load` with the native folder in view, so that the library need not compile what it will replace.
  void load_module(const std::function<void()>& load);
  /// Runs `find`, the first lookup of `kernel`, and returns what the log says will run for it.
  LaunchReport look_up(const trace::Kernel& kernel, const std::function<void()>& find);
  /// Corrects `report` by what the log says of a launch of `kernel`, the only one since read_log().
  void report_launch(const std::string& kernel, LaunchReport& report);

  /// Returns d4r's lines since the last call, and passes on the others.
  std::vector<std::string> read_log();

 private:
  void show_folder(bool shown) const;

  std::string library_;
  mutable std::string version_;  ///< Worked out once, when it is first asked for.
  std::vector<std::string> switches_;
  std::filesystem::path folder_;
  std::set<trace::KernelId> replaceable_;
  bool user_wants_log_;
  ErrorCapture log_;
};

}  // namespace lockstep::engine::driver
