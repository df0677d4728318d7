#include "replay/native/phases.h"

#include "base/error.h"
#include "replay/native/pairing/names.h"
#include "replay/native/pairing/replacement.h"

namespace lockstep::replay {
namespace {

constexpr uint32_t prep_threads = 128;
constexpr int most_post_phases = 8;

uint32_t or_else(uint32_t value, uint32_t otherwise) {
  return value != 0 ? value : otherwise;
}

}  // namespace

void apply_shared_bytes(std::optional<uint32_t> declared, trace::Launch& launch) {
  if (!declared) return;
  constexpr uint32_t max_dynamic_shared = 8;  // As CUfunction_attribute.
  launch.shared_bytes = *declared;
  std::erase_if(launch.attributes, [](const auto& attribute) { return attribute.id == max_dynamic_shared; });
  launch.attributes.push_back({max_dynamic_shared, static_cast<int32_t>(*declared)});
}

void require_setting(const std::string& variable, uint64_t size) {
  if (size != sizeof(uint32_t)) fail("{} has {} bytes, and must be a 32-bit integer", variable, size);
}

std::optional<uint32_t> initial_setting(const module::CodeObject& object, const std::string& variable) {
  const module::CodeObject::Variable* declared = object.find_variable(variable);
  if (declared == nullptr) return std::nullopt;
  require_setting(variable, declared->size);
  return declared->initial.empty() ? 0 : load<uint32_t>(declared->initial.data());
}

Phases::Phases(const engine::NativeModule& contents, std::string name, const IdentifiedKernel& recorded,
               const ReadSetting& read)
    : name_(std::move(name)), parameters_(recorded.kernel.parameters) {
  if (!recorded.has_code) adopt_layout(contents);
  if (!has_phase(contents, name_)) {
    std::set<std::string> kernels;
    for (const auto& [kernel, parameters] : contents.kernels) kernels.insert(kernel);
    fail("it has no kernel {}; it has {}", name_, list_names(kernels));
  }
  const auto setting = [&](const std::string& short_name) { return read("d4r_" + short_name).value_or(0); };
  block_z_ = setting("block_z");
  grid_x_ = setting("grid_x");
  shared_bytes_ = read(shared_bytes_variable);
  if (has_phase(contents, name_ + "_prep")) {
    prep_blocks_ = setting("prep_blocks");
    if (prep_blocks_ == 0) fail("it has {}_prep, but d4r_prep_blocks is missing or 0", name_);
    key_slots_ = setting("prep_key_slots");
    if (const uint32_t at = setting("prep_key_at"); at != 0) {
      key_offset_ = at - 1;
    } else if (const uint32_t offset = setting("prep_key_offset"); offset != 0) {
      key_offset_ = offset;
    }
  }
  for (int number = 1; number <= most_post_phases; ++number) {
    const std::string kernel = fmt::format("{}_post{}", name_, number);
    if (!has_phase(contents, kernel)) break;
    const auto field = [&](const char* part) { return setting(fmt::format("post{}_{}", number, part)); };
    posts_.push_back(
        {kernel,
         field("grid_x"),
         field("grid_y"),
         {or_else(field("block_x"), 32), or_else(field("block_y"), 1), or_else(field("block_z"), 1)}});
  }
}

/// A kernel that was imported without code has one block of parameters. Any layout that fills it will do.
void Phases::adopt_layout(const engine::NativeModule& contents) {
  const auto found = contents.kernels.find(name_);
  if (found == contents.kernels.end() || !found->second) return;
  const uint64_t own = engine::parameter_bytes(*found->second);
  const uint64_t dumped = engine::parameter_bytes(parameters_);
  if (!engine::fills_arguments(own, dumped))
    fail("{} takes {} bytes of parameters, but its dump has {}", name_, own, dumped);
  parameters_ = *found->second;
}

/// Every phase gets the recorded parameters, so this also holds its layout against theirs.
bool Phases::has_phase(const engine::NativeModule& contents, const std::string& kernel) const {
  const auto found = contents.kernels.find(kernel);
  if (found == contents.kernels.end()) return false;
  if (found->second) engine::require_layout(kernel, *found->second, parameters_);
  return true;
}

std::optional<Phases::Phase> Phases::prep(const trace::Launch& recorded) const {
  if (prep_blocks_ == 0) return std::nullopt;
  return Phase{name_ + "_prep",
               {.grid = {prep_blocks_}, .block = {prep_threads}, .parameters = recorded.parameters}};
}

std::vector<Phases::Phase> Phases::after_prep(const trace::Launch& recorded) const {
  trace::Launch main = recorded;
  main.block.z = or_else(block_z_, recorded.block.z);
  apply_shared_bytes(shared_bytes_, main);
  if (grid_x_ != 0) main.grid = {grid_x_};
  std::vector<Phase> phases{{name_, main}};
  for (const Post& post : posts_) {
    const bool inherits = post.grid_x == 0 && post.grid_y == 0;
    const trace::Dim3 grid{or_else(post.grid_x, main.grid.x), or_else(post.grid_y, main.grid.y),
                           inherits ? main.grid.z : 1};
    phases.push_back({post.kernel, {.grid = grid, .block = post.block, .parameters = recorded.parameters}});
  }
  return phases;
}

}  // namespace lockstep::replay
