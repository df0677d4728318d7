#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace lockstep::capture {

/// Finds the driver, and makes the environment in which a program gets the interposer in its place.
class Interposition {
 public:
  /// `choice` is an Options::driver. Throws Unavailable if there is no such driver, or a part of Lockstep is
  /// missing.
  explicit Interposition(const std::string& choice);

  /// The driver's file, with links resolved.
  const std::filesystem::path& driver() const { return driver_; }
  /// This process's environment, plus what makes a program load the interposer and find the named Lobby.
  std::vector<std::string> environment(const std::string& lobby) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path driver_;
  bool is_named_;
};

}  // namespace lockstep::capture
