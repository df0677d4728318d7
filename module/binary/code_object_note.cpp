#include "module/binary/code_object_note.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "base/limits.h"

namespace lockstep::module {
namespace {

using Json = nlohmann::json;

/// "gfx90a" for "amdgcn-amd-amdhsa--gfx90a:xnack-". Empty unless it is such a name, which messages can quote.
std::string chip_of(std::string_view triple) {
  const size_t start = triple.find("-gfx");
  std::string chip = start == std::string_view::npos ? "" : without_features(triple.substr(start + 1));
  return chip.find_first_not_of("-0123456789abcdefghijklmnopqrstuvwxyz") == std::string::npos ? chip : "";
}

/// Picks the target and the kernels out of the parser's events. A document tree would have no bound on its
/// depth.
class NoteReader : public nlohmann::json_sax<Json> {
 public:
  std::string target;
  std::vector<CodeObject::Kernel> kernels;

  bool start_object(size_t /*size*/) override {
    enter();
    if (in_kernel()) kernels.emplace_back();
    if (in_argument()) argument_ = {};
    return true;
  }

  bool end_object() override {
    if (in_argument()) finish_argument();
    if (in_kernel()) check(kernels.back());
    return end_array();
  }

  bool start_array(size_t /*size*/) override { return enter(); }

  bool end_array() override {
    path_.pop_back();
    return true;
  }

  bool key(string_t& name) override {
    path_.back() = name.empty() ? "?" : name;
    return true;
  }

  bool string(string_t& text) override {
    if (path_.size() == 1 && path_[0] == "amdhsa.target") target = chip_of(text);
    if (in_kernel() && path_.back() == ".name") kernels.back().name = text;
    if (in_argument() && path_.back() == ".value_kind") argument_.hidden = text.starts_with("hidden_");
    return true;
  }

  bool number_unsigned(number_unsigned_t number) override {
    const auto value = static_cast<uint32_t>(std::min<uint64_t>(number, UINT32_MAX));
    if (in_argument()) {
      if (path_.back() == ".offset") argument_.offset = value;
      if (path_.back() == ".size") argument_.size = value;
    } else if (in_kernel()) {
      if (path_.back() == ".kernarg_segment_size") kernels.back().kernarg_bytes = value;
      if (path_.back() == ".group_segment_fixed_size") kernels.back().shared_bytes = value;
      if (path_.back() == ".wavefront_size") kernels.back().wave_size = value;
      if (path_.back() == ".max_flat_workgroup_size") kernels.back().max_block_threads = value;
      if (path_.back() == ".vgpr_count") kernels.back().vector_registers = value;
      if (path_.back() == ".sgpr_count") kernels.back().scalar_registers = value;
      if (path_.back() == ".vgpr_spill_count") kernels.back().vector_spills = value;
      if (path_.back() == ".sgpr_spill_count") kernels.back().scalar_spills = value;
      if (path_.back() == ".private_segment_fixed_size") kernels.back().scratch_bytes = value;
    }
    return true;
  }

  bool number_integer(number_integer_t number) override {
    return number < 0 || number_unsigned(static_cast<uint64_t>(number));
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    fail("the code object's metadata is damaged at byte {}", position);
  }

 private:
  struct PendingArgument {
    std::optional<uint32_t> offset, size;
    bool hidden = false;
  };

  bool enter() {
    if (path_.size() == limits::nesting) fail("the code object's metadata is nested too deeply");
    path_.emplace_back();
    return true;
  }

  bool under_kernels() const { return path_[0] == "amdhsa.kernels" && path_[1].empty(); }
  bool in_kernel() const { return path_.size() == 3 && under_kernels(); }
  bool in_argument() const {
    return path_.size() == 5 && under_kernels() && path_[2] == ".args" && path_[3].empty();
  }

  void finish_argument() {
    if (!argument_.offset || !argument_.size) fail("the code object has an argument with no offset or size");
    if (!argument_.hidden) kernels.back().arguments.push_back({*argument_.offset, *argument_.size});
  }

  static void check(const CodeObject::Kernel& kernel) {
    if (kernel.name.empty()) fail("the code object has a kernel with no name");
    for (const CodeObject::Argument& argument : kernel.arguments) {
      if (!fits(argument.offset, argument.size, kernel.kernarg_bytes)) {
        fail("the code object's kernel {} has an argument outside its {} bytes", kernel.name,
             kernel.kernarg_bytes);
      }
    }
  }

  std::vector<std::string> path_;  ///< The current key of each open map; empty for an array.
  PendingArgument argument_;
};

}  // namespace

MetadataNote read_metadata_note(ByteView note) {
  NoteReader reader;
  Json::sax_parse(note.begin(), note.end(), &reader, Json::input_format_t::msgpack);
  return {std::move(reader.target), std::move(reader.kernels)};
}

}  // namespace lockstep::module
