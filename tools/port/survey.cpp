#include "tools/port/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "trace/describe.h"

namespace lockstep::tools {
namespace {

namespace ptx = module::ptx;
using trace::page_size;

constexpr size_t most_blocks = 64;
constexpr size_t most_resources = 16;

/// The variables that a kernel names, itself or through the functions and variables that it names.
std::set<const ptx::Variable*> variables_reached(const ptx::Module& code, const ptx::Function& kernel) {
  std::set<const ptx::Variable*> variables;
  std::set<const ptx::Function*> functions;
  std::vector<ptx::Symbol> pending;
  const std::function<void(const ptx::Operand&)> add_operand = [&](const ptx::Operand& operand) {
    if (operand.kind == ptx::OperandKind::symbol) pending.push_back(operand.symbol);
    std::ranges::for_each(operand.elements, std::cref(add_operand));
  };
  const auto add_function = [&](const ptx::Function& function) {
    if (!functions.insert(&function).second) return;
    for (const ptx::Variable& variable : function.variables) variables.insert(&variable);
    for (const ptx::Instruction& instruction : function.body)
      std::ranges::for_each(instruction.operands, std::cref(add_operand));
  };
  add_function(kernel);
  while (!pending.empty()) {
    const auto [kind, index] = pending.back();
    pending.pop_back();
    if (kind == ptx::SymbolKind::function) add_function(code.functions[index]);
    if (kind != ptx::SymbolKind::module_variable || !variables.insert(&code.variables[index]).second)
      continue;
    for (const ptx::AddressSlot& slot : code.variables[index].addresses) pending.push_back(slot.symbol);
  }
  return variables;
}

std::optional<image::Element> element_of(const ptx::Type& type) {
  if (type.kind == ptx::TypeKind::bits) return std::nullopt;
  const char letter = type.kind == ptx::TypeKind::floating         ? 'f'
                      : type.kind == ptx::TypeKind::signed_integer ? 'i'
                                                                   : 'u';
  return image::parse_element(fmt::format("{}{}", letter, 8 * type.bytes));
}

std::string describe_sampler(const trace::Sampler& sampler) {
  using trace::Sampler;
  return fmt::format(
      ": {}, {}{}{}", sampler.filter == trace::Filter::linear ? "linear" : "point",
      std::array{"wrap", "clamp", "mirror", "border"}.at(static_cast<size_t>(sampler.address[0])),
      (sampler.flags & Sampler::normalized_coordinates) != 0 ? ", normalized coordinates" : "",
      (sampler.flags & Sampler::read_as_integer) != 0 ? ", read as stored" : "");
}

class Surveyor {
 public:
  Surveyor(const trace::Reader& reader, const KernelFilter& filter) : reader_(reader), filter_(filter) {}

  Survey run() {
    reader_.for_each_event([&](const trace::Event& event) {
      state_.validate(event);
      if (const auto* step = std::get_if<trace::Step>(&event)) see(*step);
      if (const auto* resource = std::get_if<trace::Resource>(&event))
        survey_.variable_names.insert(resource->name);
      state_.apply(event);
      return true;
    });
    for (size_t nth = 0; nth < survey_.kernels.size(); ++nth) finish(survey_.kernels[nth], samples_[nth]);
    return std::move(survey_);
  }

 private:
  struct Samples {
    const ParameterTypes* types = nullptr;
    std::vector<Bytes> blocks;   ///< The first that differ.
    std::set<uint32_t> varying;  ///< The bytes in which a block that was not kept differs from the first.
  };

  void see(const trace::Step& step) {
    if (trace::is_readback(step.operation) && survey_.read_back.size() < most_resources) {
      const trace::ResourceId id = std::get<trace::Copy>(step.operation).from.resource;
      survey_.read_back.emplace(id, trace::describe(state_.live(id).resource));
    }
    const auto* launch = std::get_if<trace::Launch>(&step.operation);
    if (launch == nullptr) return;
    const auto [row, is_new] = rows_.try_emplace(launch->kernel);
    if (is_new) row->second = row_for(state_.kernel(launch->kernel), step.number);
    if (!row->second) return;
    KernelSurvey& seen = survey_.kernels[*row->second];
    ++seen.launches;
    seen.changes_memory |= !step.changes.empty();
    seen.has_dynamic_shared |= launch->shared_bytes != 0;
    if (!seen.geometries.is_full()) {
      const std::optional<trace::Dim3>& cluster = launch->cluster;
      seen.geometries.add(
          describe_geometry(*launch) + (launch->cooperative ? ", cooperative" : "") +
          (cluster ? fmt::format(", cluster {}x{}x{}", cluster->x, cluster->y, cluster->z) : ""));
    }
    see_block(launch->parameters, samples_[*row->second]);
    const std::map<uint32_t, Pointer> pointers = decoder_.pointers(*launch, step.number);
    for (const auto& entry : pointers) see_pointer(entry.second, pointers, step, seen);
    see_other_outputs(step, pointers, seen);
  }

  std::optional<size_t> row_for(const trace::Kernel& kernel, uint64_t step) {
    if (!filter_.takes(kernel.name)) return std::nullopt;
    const auto [row, is_new] = rows_by_name_.emplace(kernel.name, survey_.kernels.size());
    if (is_new) {
      samples_.push_back({&decoder_.types(kernel)});
      read_code(survey_.kernels.emplace_back(KernelSurvey{.kernel = kernel, .first_step = step}));
    } else if (survey_.kernels[row->second].kernel.parameters != kernel.parameters) {
      if (std::ranges::count(survey_.with_other_layouts, kernel.name) == 0)
        survey_.with_other_layouts.push_back(kernel.name);
      return std::nullopt;
    }
    return row->second;
  }

  void read_code(KernelSurvey& seen) {
    const auto [code, function] = decoder_.code(seen.kernel);
    if (function == nullptr) return;
    if (const module::KernelUse* use = decoder_.facts().of_kernel(seen.kernel)) seen.use = *use;
    seen.stored_types = decoder_.facts().stored_types(seen.kernel);
    for (const ptx::Directive& directive : function->directives) {
      if (directive.name != "maxntid" && directive.name != "reqntid") continue;
      seen.most_threads = 1;
      for (const uint64_t side : directive.values) seen.most_threads *= side;
    }
    for (const ptx::Variable* variable : variables_reached(*code, *function)) {
      if (variable->space == ptx::Space::shared) seen.static_shared_bytes += variable->size;
      if (!variable->is_device_data()) continue;
      seen.variables[variable->name] = {
          variable->name,
          variable->size,
          variable->alignment,
          variable->space == ptx::Space::constant,
          element_of(variable->type),
          variable->addresses.empty() ? std::optional(variable->initial) : std::nullopt};
    }
    for (const trace::ResourceId id : state_.variables_of(seen.kernel.module)) {
      const auto used = seen.variables.find(state_.live(id).resource.name);
      if (used != seen.variables.end() && !used->second.element && used->second.alignment >= 4 &&
          holds_floats(state_.live(id)))
        used->second.element = image::Element::f32;
    }
  }

  /// Going by its first page.
  bool holds_floats(const trace::LiveResource& variable) const {
    if (variable.page(0) == trace::zero_page() || !reader_.has_page(variable.page(0)) ||
        variable.resource.size % 4 != 0)
      return false;
    Bytes page(std::min(variable.resource.size, page_size));
    reader_.read_page(variable.page(0), page);
    for (size_t at = 0; at < page.size(); at += 4) {
      if (const auto bits = load<uint32_t>(&page[at]); bits != 0 && !looks_like_float(bits)) return false;
    }
    return true;
  }

  static void see_block(const Bytes& block, Samples& samples) {
    if (std::ranges::count(samples.blocks, block) != 0) return;
    if (samples.blocks.size() < most_blocks) return samples.blocks.push_back(block);
    const Bytes& first = samples.blocks.front();
    for (uint32_t at = 0; at < std::min(block.size(), first.size()); ++at) {
      if (block[at] != first[at]) samples.varying.insert(at);
    }
  }

  void see_pointer(const Pointer& pointer, const std::map<uint32_t, Pointer>& all, const trace::Step& step,
                   KernelSurvey& seen) {
    const trace::Resource& resource = state_.live(pointer.resource).resource;
    uint64_t end = resource.size;
    for (const auto& [offset, other] : all) {
      if (other.resource == pointer.resource && other.target > pointer.target)
        end = std::min(end, other.target);
    }
    std::optional<trace::Plane> plane = pointer.plane;
    if (plane && std::exchange(plane->offset, 0) != pointer.target) plane.reset();

    const auto [entry, is_new] =
        seen.pointers.try_emplace(pointer.offset, PointerSurvey{.kind = pointer.kind, .plane = plane});
    PointerSurvey& word = entry->second;
    if (word.plane != plane) word.plane.reset();
    word.is_array |= resource.kind == trace::ResourceKind::array;
    word.least_room = std::min(word.least_room, end - pointer.target);
    word.changed |= std::ranges::any_of(step.changes, [&](const trace::PageChange& change) {
      return change.resource == pointer.resource && change.page >= pointer.target / page_size &&
             change.page * page_size < end;
    });
    if (word.targets.is_full()) return;
    const bool is_texture = pointer.kind == Field::Kind::texture;
    word.targets.add(decoder_.describe(pointer) +
                     (is_texture ? describe_sampler(*state_.objects().at(*pointer.handle).sampler) : ""));
  }

  void see_other_outputs(const trace::Step& step, const std::map<uint32_t, Pointer>& pointers,
                         KernelSurvey& seen) {
    std::set<trace::ResourceId> known;
    for (const auto& entry : pointers) known.insert(entry.second.resource);
    for (const trace::PageChange& change : step.changes) {
      if (!known.insert(change.resource).second) continue;
      const trace::Resource& resource = state_.live(change.resource).resource;
      if (resource.kind == trace::ResourceKind::variable &&
          resource.module == state_.kernel(std::get<trace::Launch>(step.operation).kernel).module) {
        const VariableSurvey undeclared{resource.name, resource.size, resource.size % 4 == 0 ? 4U : 1U};
        seen.variables.try_emplace(resource.name, undeclared).first->second.changed = true;
      } else if (seen.other_outputs.size() < most_resources) {
        seen.other_outputs.emplace(resource.id, trace::describe(resource));
      }
    }
  }

  static void finish(KernelSurvey& seen, const Samples& samples) {
    std::map<uint32_t, Field::Kind> kinds;
    for (const auto& [offset, pointer] : seen.pointers) kinds[offset] = pointer.kind;
    seen.fields = samples.types->fields(kinds, samples.blocks);
    for (const Field& field : seen.fields) {
      if (seen.pointers.contains(field.offset) && field.kind != Field::Kind::number) continue;
      Examples& values = seen.values[field.offset];
      for (const Bytes& block : samples.blocks) values.add(describe_value(field, block));
      const auto varying = samples.varying.lower_bound(field.offset);
      if (varying != samples.varying.end() && *varying - field.offset < field.size) values.add_unknown();
    }
  }

  const trace::Reader& reader_;
  const KernelFilter& filter_;
  trace::State state_;
  LaunchDecoder decoder_{reader_, state_};
  Survey survey_;
  std::vector<Samples> samples_;  ///< For each of survey_.kernels.
  std::map<trace::KernelId, std::optional<size_t>> rows_;
  std::map<std::string, size_t> rows_by_name_;
};

module::WordUse use_of(const KernelSurvey& seen, uint32_t offset) {
  if (!seen.use) return {.opaque = true};
  const auto word = seen.use->words.find(offset);
  return word == seen.use->words.end() ? module::WordUse() : word->second;
}

}  // namespace

void Examples::add(const std::string& text) {
  if (std::ranges::count(texts_, text) != 0) return;
  if (texts_.size() < most) return texts_.push_back(text);
  has_more_ = true;
}

std::vector<std::string> Examples::list() const {
  std::vector<std::string> all = texts_;
  if (has_more_) all.emplace_back("...");
  return all;
}

bool KernelSurvey::may_read(uint32_t offset) const {
  const module::WordUse word = use_of(*this, offset);
  return word.read || word.opaque || word.handle;
}

bool KernelSurvey::may_write(uint32_t offset) const {
  const module::WordUse word = use_of(*this, offset);
  return word.written || word.opaque || word.handle || word.copied || word.offset;
}

bool KernelSurvey::is_output(uint32_t offset) const {
  const auto pointer = pointers.find(offset);
  if (pointer == pointers.end() || pointer->second.kind == Field::Kind::texture) return false;
  // A tensor map is opaque, and a store through it names no word.
  if (pointer->second.kind == Field::Kind::tensor_map) return pointer->second.changed;
  return use_of(*this, offset).written || (pointer->second.changed && may_write(offset));
}

Survey survey_kernels(const trace::Reader& reader, const KernelFilter& filter) {
  return Surveyor(reader, filter).run();
}

}  // namespace lockstep::tools
