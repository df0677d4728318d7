#pragma once

#include <map>

#include "base/file.h"
#include "trace/state.h"
#include "trace/writer.h"

namespace lockstep::test {

/// The bytes of some values, end to end.
template <class... Values>
Bytes pack(const Values&... values) {
  Bytes bytes((sizeof values + ... + 0));
  [[maybe_unused]] uint8_t* at = bytes.data();
  ((store(at, values), at += sizeof values), ...);
  return bytes;
}

/// What a step is said to have done to memory.
struct Write {
  trace::ResourceId resource = 0;
  uint64_t offset = 0;
  Bytes bytes;
};

/// Writes a trace by hand. The test states each golden, so no engine has a part in it.
class TraceBuilder {
 public:
  explicit TraceBuilder(trace::Goldens goldens = trace::Goldens::steps,
                        uint64_t checkpoint_spacing = trace::Writer::usual_spacing);

  trace::ResourceId buffer(uint64_t address, uint64_t size);
  trace::ResourceId array(const trace::ArrayShape& shape);
  trace::ResourceId variable(trace::ModuleId module, const std::string& name, uint64_t address,
                             const Bytes& initial);
  trace::ModuleId module(const std::string& image);
  /// Parameters of these sizes, each at its natural alignment (up to 8).
  trace::KernelId kernel(trace::ModuleId module, const std::string& name, const std::vector<uint32_t>& sizes);
  void event(const trace::Event& event);

  void launch(trace::KernelId kernel, const Bytes& parameters, const std::vector<Write>& writes,
              uint32_t threads = 1);
  void upload(trace::ResourceId resource, uint64_t offset, const Bytes& bytes);
  void readback(trace::ResourceId resource, uint64_t offset, uint64_t size);
  void step(const trace::Operation& operation, const std::vector<Write>& writes);
  /// A step that a recording filter left out.
  void gap(const std::vector<Write>& writes);
  void next_frame() { ++frame_; }

  /// The file lives as long as the builder.
  std::filesystem::path finish(const trace::Ending& ending = {.complete = true});
  const TemporaryFolder& folder() const { return folder_; }
  trace::Writer& writer() { return writer_; }

 private:
  trace::ResourceId add(trace::Resource resource);
  std::vector<trace::PageChange> apply(const std::vector<Write>& writes, bool keep_data);

  TemporaryFolder folder_;
  trace::Goldens goldens_;
  trace::Writer writer_;
  std::map<trace::ResourceId, Bytes> contents_;
  uint32_t modules_ = 0;
  uint32_t kernels_ = 0;
  uint64_t steps_ = 0;
  uint64_t frame_ = 1;
};

}  // namespace lockstep::test
