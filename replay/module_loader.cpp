#include "replay/module_loader.h"

namespace lockstep::replay {

ModuleLoader::ModuleLoader(engine::Engine& engine, const trace::Reader& reader, const trace::State& state,
                           ModuleFacts& facts, std::set<trace::ModuleId> launched, LoadGuard guard)
    : engine_(engine),
      reader_(reader),
      state_(state),
      facts_(facts),
      launched_(std::move(launched)),
      guard_(std::move(guard)) {}

template <class Work>
void ModuleLoader::guarded(trace::ModuleId id, const Work& work) const {
  guard_.announce(id);
  try {
    work();
  } catch (...) {
    guard_.announce(std::nullopt);
    throw;
  }
  guard_.announce(std::nullopt);
}

bool ModuleLoader::require(const trace::Kernel& kernel) {
  if (const std::string& problem = load(kernel.module); !problem.empty()) throw Unsupported(problem);
  if (!prepared_.contains(kernel.id))
    guarded(kernel.module, [&] { prepared_.emplace(kernel.id, engine_.prepare(kernel)); });
  return prepared_.at(kernel.id);
}

bool ModuleLoader::holds_variables(trace::ModuleId id) {
  if (engine_.runs_recorded_code() && !launched_.contains(id) && !problems_.contains(id)) {
    // Another module's kernel may call a function whose address one of the variables holds.
    const module::PointerUse* ptx = facts_.of_module(id);
    if (ptx != nullptr && ptx->function_slots().empty())
      problems_[id] = fmt::format("module {} was left out, as no step was to need it", id);
  }
  return load(id).empty();
}

void ModuleLoader::unload(trace::ModuleId id) {
  if (const auto tried = problems_.extract(id); tried && tried.mapped().empty()) engine_.unload_module(id);
}

const std::string& ModuleLoader::load(trace::ModuleId id) {
  if (!problems_.contains(id)) problems_.emplace(id, try_loading(id));
  return problems_.at(id);
}

std::string ModuleLoader::try_loading(trace::ModuleId id) {
  if (!engine_.runs_recorded_code()) return "this engine runs only native kernels, and has none for it";
  const Bytes image = reader_.read_blob(state_.modules().at(id).image);
  try {
    if (guard_.barred.contains(id)) throw Error(guard_.barred.at(id));
    if (image.empty()) fail("it was imported without code; give --native, or import it with --module");
    guarded(id, [&] { engine_.load_module(id, image); });
  } catch (const Error& error) {
    // The recording loaded it, so even a syntax error is the engine's shortcoming.
    return fmt::format("module {} does not load: {}", id, error.what());
  }
  return "";
}

}  // namespace lockstep::replay
