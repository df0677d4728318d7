#pragma once

// The one way in which Lockstep writes or removes a file.

#include <functional>
#include <memory>

#include "base/bytes.h"
#include "base/output/inputs.h"

namespace lockstep {

class Draft;

/// What an output is, and so which file it may replace. Any may replace an empty one.
struct OutputKind {
  /// Ends the sentence "FILE exists, and is not ...".
  std::string name;
  /// Whether a file is an earlier output of this kind. Throwing an Error means no.
  std::function<bool(const std::filesystem::path&)> recognises;
  /// People edit these, so even one that is recognised gives way only to --force.
  bool is_edited = false;
  /// The output is a new version of a file that was read in order to make it.
  bool is_update = false;
  /// Off where Lockstep chooses the name, in a folder that may be a stranger's: the link itself is replaced.
  bool follows_links = true;
  /// Off where no work comes before the writing: many threads would queue up to try the same folder.
  bool tries_folder = true;

  /// For a baseline, a manifest, or a trace that gets its marks.
  static OutputKind update() { return {.is_update = true}; }
  /// In a folder that is known to be Lockstep's, such as its cache.
  static OutputKind own();
};

/// A file that appears whole or not at all, through symbolic links and with the mode of the one before it. It
/// never replaces an input or another output, and without force_outputs() only a file of its kind. Make it
/// before the work: the constructor throws an Error if it could not be written.
///
/// A device, a pipe, a descriptor such as /dev/stdout, and `-` for standard output, are written as they are.
class OutputFile {
 public:
  OutputFile(std::filesystem::path path, OutputKind kind);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(ByteView contents);
  /// Moves a finished file here.
  void take(const std::filesystem::path& file);

  /// For contents that come in pieces: an empty file to fill, and then to publish(). Throws an Error for a
  /// stream.
  const std::filesystem::path& draft();
  void publish();

  bool is_stream() const { return target_.empty(); }
  /// Where the links lead.
  const std::filesystem::path& target() const { return target_; }

 private:
  void check() const;

  std::filesystem::path path_;
  OutputKind kind_;
  std::filesystem::path target_;
  std::unique_ptr<Draft> draft_;
};

void write_output(const std::filesystem::path& path, const OutputKind& kind, ByteView contents);

/// Removes an earlier output: a plain file, a link or an empty folder. Throws an Error for an input.
void remove_output(const std::filesystem::path& path);

/// What --force does, for the rest of this process.
void force_outputs();
bool are_outputs_forced();

/// For OutputKind::recognises.
bool file_starts_with(const std::filesystem::path& path, std::string_view opening);
bool file_holds(const std::filesystem::path& path, ByteView contents);

}  // namespace lockstep
