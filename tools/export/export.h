#pragma once

// `lockstep export`: one step's inputs and goldens as files. Nothing is executed.

#include "compare/policy/policy.h"
#include "image/image_file.h"
#include "trace/reader.h"

namespace lockstep::tools {

/// The limit for one resource, since a few bytes of trace can declare a terabyte of zeros.
constexpr uint64_t largest_export = uint64_t{16} << 30;

struct ExportOptions {
  uint64_t step = 0;
  std::filesystem::path folder;
  std::optional<image::FileFormat> format;  ///< By default, one for each file that loses nothing.
  compare::Policy policy;                   ///< Its rules give buffers a type and shape.
};

struct ExportedFile {
  std::string name;  ///< Made of fixed words and numbers, never of text from the trace.
  bool golden = false;
  std::string source;  ///< As in "array 4 (256x144 rgba16f)".
  trace::ResourceId resource = 0;
  std::vector<compare::ParameterPointer> parameters;
  uint64_t offset = 0;  ///< In the source, like `bytes`.
  uint64_t bytes = 0;
  std::optional<image::Layout> layout;  ///< Nothing for bytes that have no type.
  image::FileFormat format = image::FileFormat::raw;
  image::Element stored_as = image::Element::u8;
  std::string loss;  ///< Empty when every value is exact.
};

struct Export {
  trace::Step step;
  std::optional<trace::Kernel> kernel;
  std::vector<ExportedFile> files;
  std::vector<std::string> missing;  ///< What should have been written and was not, and why.
  std::vector<std::string> notes;
};

/// Throws an Error if the trace has no such step, or a file cannot be written.
Export export_step(const trace::Reader& reader, const ExportOptions& options);

/// It lists the other files, and so tells the next export which it may replace.
inline constexpr std::string_view export_manifest = "manifest.json";

/// Writes the file "step-N-`name`" in the options' folder, and returns that name. A link in its place is
/// replaced, not followed.
std::string write_export_file(const ExportOptions& options, std::string_view name, ByteView contents);

}  // namespace lockstep::tools
