#include "tools/check/check.h"

#include <algorithm>
#include <array>

#include "base/names.h"
#include "engine/table.h"
#include "module/ptx/slices.h"
#include "module/ptx/syntax.h"
#include "replay/module_facts.h"
#include "replay/native/folder.h"
#include "replay/native/phases.h"
#include "replay/native/tree.h"
#include "replay/native/variables.h"

namespace lockstep::tools {
namespace {

using State = CheckedKernel::State;

/// For one block, by LLVM's descriptions of these chips.
uint64_t shared_limit_of(const std::string& target) {
  return (target.starts_with("gfx125") ? 320 : target == "gfx950" ? 160 : 64) * uint64_t{1024};
}

std::string choose_target(const replay::Options& options) {
  std::string target;
  try {
    target = replay::find_target(options);
  } catch (const Unavailable& error) {
    fail("name the GPU, as in --native-target gfx1201, since none is here: {}", error.what());
  }
  if (!target.starts_with("gfx"))
    fail("--native-target must name an AMD GPU such as gfx1201, and not {}", target);
  return target;
}

void worsen(CheckedKernel& row, State state, const std::string& problem) {
  if (state <= row.state) return;
  row.state = state;
  row.problem = problem;
}

class Checker {
 public:
  Checker(const trace::Reader& reader, const replay::NativeFolder& folder, PortCheck& result)
      : reader_(reader), folder_(folder), result_(result) {}

  void take(const trace::Event& event) {
    if (const auto* loaded = std::get_if<trace::Module>(&event)) {
      modules_[loaded->id] = {loaded->image};
    } else if (const auto* resource = std::get_if<trace::Resource>(&event)) {
      if (resource->kind == trace::ResourceKind::variable)
        modules_[resource->module].variables.push_back(*resource);
    } else if (const auto* kernel = std::get_if<trace::Kernel>(&event)) {
      kernels_[kernel->id] = {*kernel};
    } else if (const auto* step = std::get_if<trace::Step>(&event)) {
      if (const auto* launch = std::get_if<trace::Launch>(&step->operation)) take_launch(*launch);
    }
  }

 private:
  struct Module {
    trace::Blob image;
    std::vector<trace::Resource> variables;
  };

  struct Kernel {
    trace::Kernel recorded;
    CheckedKernel* row = nullptr;  ///< Null until its first launch.
    const module::CodeObject* object = nullptr;
    std::optional<replay::Phases> phases;
  };

  void take_launch(const trace::Launch& launch) {
    Kernel& kernel = kernels_.at(launch.kernel);
    const bool is_first = kernel.row == nullptr;
    if (is_first) kernel.row = &row_of(kernel.recorded.name);
    ++kernel.row->launches;
    ++result_.launches;
    try {
      if (is_first) load(kernel);
      if (kernel.phases && kernel.row->state != State::failed) require_fit(kernel, launch);
    } catch (const Error& error) {
      worsen(*kernel.row, State::failed,
             fmt::format("{} does not fit: {}", kernel.row->file.string(), error.what()));
    }
  }

  CheckedKernel& row_of(const std::string& name) {
    const auto [entry, is_new] = rows_.try_emplace(name, result_.kernels.size());
    if (is_new) result_.kernels.push_back({name});
    return result_.kernels[entry->second];
  }

  void load(Kernel& kernel) {
    CheckedKernel& row = *kernel.row;
    const trace::KernelId id = kernel.recorded.id;
    if (folder_.fallbacks.contains(id)) worsen(row, State::unchecked, folder_.fallbacks.at(id));
    const replay::Replacement* port = folder_.find(kernel.recorded);
    if (port == nullptr) return;
    row.file = port->path;
    worsen(row, State::ported, "");
    if (!port->problem.empty())
      return worsen(row, port->is_blameless ? State::unchecked : State::failed, port->problem);
    if (port->path.extension() == ".spv")
      return worsen(row, State::unchecked,
                    fmt::format("only a device's runtime can link {}", port->path.string()));
    if (port->path.extension() == ".py") return;

    if (!objects_.contains(port)) objects_[port] = module::read_code_object(port->image, result_.target);
    const module::CodeObject& object = objects_.at(port);
    const std::string& name = folder_.name_in_file(kernel.recorded);
    if (const auto* code = object.find_kernel(name)) row.code = *code;
    kernel.object = &object;
    kernel.phases.emplace(
        engine::list_code_object(object), name, folder_.recorded.at(id),
        [&](const std::string& variable) { return replay::initial_setting(object, variable); });
    require_variables(kernel);
  }

  void require_fit(const Kernel& kernel, const trace::Launch& launch) const {
    std::vector<replay::Phases::Phase> phases = kernel.phases->after_prep(launch);
    uint64_t& most = kernel.row->dynamic_shared_bytes;
    most = std::max<uint64_t>(most, phases.front().launch.shared_bytes);
    if (auto prep = kernel.phases->prep(launch)) phases.push_back(std::move(*prep));
    for (const auto& [name, started] : phases)
      engine::require_fit(*kernel.object->find_kernel(name), started, shared_limit_of(result_.target));
  }

  /// A port's constants are its own. What the program writes to a variable reaches it only by name.
  void require_variables(const Kernel& kernel) {
    const Module& recorded = modules_[kernel.recorded.module];
    if (recorded.variables.empty()) return;
    if (!writes_) writes_ = replay::find_first_writes(reader_, UINT64_MAX);
    const replay::VariableNames names(engine::list_code_object(*kernel.object).variables);
    std::optional<std::vector<std::string>> used;
    for (const trace::Resource& variable : recorded.variables) {
      if (!writes_->contains(variable.id)) continue;
      if (const std::string* own = names.find(variable.name)) {
        if (const uint64_t size = kernel.object->find_variable(*own)->size; size != variable.size)
          fail("its variable {} has {} bytes, and the recorded one {}", demangle(*own), size, variable.size);
        continue;
      }
      if (!used) used = variables_used_by(kernel.recorded, recorded);
      if (std::ranges::count(*used, variable.name) != 0) {
        fail("it lacks the variable {} ({} bytes), which the program writes and the recorded kernel uses",
             demangle(variable.name), variable.size);
      }
    }
  }

  /// None if its PTX does not tell.
  std::vector<std::string> variables_used_by(const trace::Kernel& kernel, const Module& recorded) const try {
    const std::string own =
        module::ptx::only_reachable(replay::readable_ptx(reader_.read_blob(recorded.image), reader_.device()),
                                    [&](std::string_view name) { return name == kernel.name; });
    const module::ptx::Module parsed = module::ptx::parse(own);
    const auto is_kernel = [](const module::ptx::Function& function) { return function.is_kernel; };
    std::vector<std::string> names;
    if (std::ranges::count_if(parsed.functions, is_kernel) != 1) return names;
    const std::function<void(const module::ptx::Operand&)> note = [&](const module::ptx::Operand& operand) {
      if (operand.kind == module::ptx::OperandKind::symbol &&
          operand.symbol.kind == module::ptx::SymbolKind::module_variable)
        names.push_back(parsed.variables[operand.symbol.index].name);
      std::ranges::for_each(operand.elements, note);
    };
    for (const module::ptx::Function& function : parsed.functions) {
      for (const module::ptx::Instruction& instruction : function.body)
        std::ranges::for_each(instruction.operands, note);
    }
    return names;
  } catch (const Error&) {
    return {};
  }

  const trace::Reader& reader_;
  const replay::NativeFolder& folder_;
  PortCheck& result_;
  std::map<trace::ModuleId, Module> modules_;
  std::map<trace::KernelId, Kernel> kernels_;
  std::map<std::string, size_t> rows_;
  std::map<const replay::Replacement*, module::CodeObject> objects_;
  std::optional<std::map<trace::ResourceId, uint64_t>> writes_;
};

}  // namespace

const char* to_string(State state) {
  return std::array{"left", "ported", "unchecked", "failed"}.at(static_cast<size_t>(state));
}

compare::Verdict PortCheck::verdict() const {
  const auto any_is = [&](State state) {
    return std::ranges::count(kernels, state, &CheckedKernel::state) != 0;
  };
  if (!failures.empty() || any_is(State::failed)) return compare::Verdict::mismatch;
  return shortfalls.empty() && !any_is(State::unchecked) ? compare::Verdict::pass
                                                         : compare::Verdict::incomplete;
}

PortCheck check_ports(const trace::Reader& reader, replay::Options options) {
  options.engine = std::ranges::find(engine::table(), true, &engine::Traits::ports_only)->name;
  PortCheck result{choose_target(options)};
  const replay::Plan plan = replay::make_plan(reader, options);
  // The target stands for the device, so a flat folder serves it.
  options.native_target.clear();
  std::optional<TemporaryFolder> for_shim;
  const replay::NativeFolder folder = read_native_folder(reader, options, plan, for_shim, result.target);

  Checker checker(reader, folder, result);
  reader.for_each_event([&](const trace::Event& event) {
    checker.take(event);
    return true;
  });
  result.shortfalls = folder.problems;
  for (const replay::Replacement& file : folder.broken) {
    if (std::ranges::count(result.kernels, file.problem, &CheckedKernel::problem) == 0)
      (file.is_blameless ? result.shortfalls : result.failures).push_back(file.problem);
  }
  for (const std::string& name : plan.runs.engines())
    result.shortfalls.push_back(fmt::format("only a replay can check the native engine {}", name));
  if (folder.replacements.empty() && result.verdict() == compare::Verdict::pass)
    result.shortfalls.push_back(
        fmt::format("{} holds no port of this trace's kernels", folder.path.string()));
  result.notes = folder.notes;
  for (const std::filesystem::path& file : folder.unused)
    result.notes.push_back("not used: " + file.string());
  return result;
}

}  // namespace lockstep::tools
