#include "replay/module_loader.h"

#include "trace/module_ptx.h"

namespace lockstep::replay {
namespace {

std::string remedy_for_other_ptx(const trace::Module& loaded, uint32_t architecture,
                                 const trace::Device& recorded_on) {
  if (loaded.owner.kind == trace::Owner::Kind::library) return "replace it with a port";
  if (architecture == trace::architecture_number(recorded_on.architecture))
    return "build the PTX and the cubin for one target, and let the assembler optimise";
  return "build with -arch=" + recorded_on.architecture;
}

}  // namespace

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

bool ModuleLoader::require(const trace::Kernel& kernel, bool is_handed_over) {
  const Load& loaded = load(kernel.module);
  if (!loaded.problem.empty()) throw Unsupported(loaded.problem);
  if (loaded.kind == ModuleCode::Kind::nearest_ptx && kernel.ptx_trial == trace::PtxTrial::differed &&
      !is_handed_over) {
    fail<Unsupported>(
        "its PTX, for sm_{}, is not what ran, and gave other results on the recording GPU; {}",
        loaded.architecture,
        remedy_for_other_ptx(state_.modules().at(kernel.module), loaded.architecture, reader_.device()));
  }
  if (!prepared_.contains(kernel.id)) prepared_.emplace(kernel.id, try_preparing(kernel));
  const Preparation& prepared = prepared_.at(kernel.id);
  if (!prepared.problem.empty()) throw Unsupported(prepared.problem);
  return prepared.is_replaced;
}

std::string ModuleLoader::doubt_about(const trace::Kernel& kernel) const {
  const auto found = loads_.find(kernel.module);
  if (found == loads_.end()) return {};
  const Load& loaded = found->second;
  if (loaded.kind == ModuleCode::Kind::other_part) {
    return "this GPU takes other code from the module than the recording one; replay on an " +
           reader_.device().architecture;
  }
  if (loaded.kind == ModuleCode::Kind::recorded || kernel.ptx_trial == trace::PtxTrial::matched) return {};
  return fmt::format(
      "its PTX, for sm_{}, is not what ran, and has not matched under `record --verify`; {}",
      loaded.architecture,
      remedy_for_other_ptx(state_.modules().at(kernel.module), loaded.architecture, reader_.device()));
}

bool ModuleLoader::holds_variables(trace::ModuleId id) {
  if (engine_.runs_recorded_code() && !launched_.contains(id) && !loads_.contains(id)) {
    // Another module's kernel may call a function whose address one of the variables holds.
    const module::PointerUse* ptx = facts_.of_module(id);
    if (ptx != nullptr && ptx->function_slots().empty())
      loads_[id].problem = fmt::format("module {} was left out, as no step was to need it", id);
  }
  return load(id).problem.empty();
}

void ModuleLoader::unload(trace::ModuleId id) {
  if (const auto tried = loads_.extract(id); tried && tried.mapped().problem.empty())
    engine_.unload_module(id);
}

const ModuleLoader::Load& ModuleLoader::load(trace::ModuleId id) {
  if (!loads_.contains(id)) loads_.emplace(id, try_loading(id));
  return loads_.at(id);
}

ModuleLoader::Load ModuleLoader::try_loading(trace::ModuleId id) {
  const Bytes image = reader_.read_blob(state_.modules().at(id).image);
  const std::vector<ModuleCode> choices =
      on_trial_.empty() ? code_for(image, reader_.device(), engine_.describe())
                        : std::vector{code_for_trial(image, reader_.device(), on_trial_)};
  Load loaded;
  for (const ModuleCode& code : choices) {
    // Even if the engine lacks the module, this says what the CPU fallback runs.
    loaded = {"", code.kind, code.architecture};
    if (!engine_.runs_recorded_code()) {
      loaded.problem = "this engine runs only native kernels, and has none for it";
      break;
    }
    try {
      if (guard_.barred.contains(id)) throw Error(guard_.barred.at(id));
      if (image.empty()) fail("it was imported without code; give --native, or import it with --module");
      guarded(id, [&] { engine_.load_module(id, code.ptx.empty() ? ByteView(image) : as_bytes(code.ptx)); });
      break;
    } catch (const Error& error) {
      // The recording loaded it, so even a syntax error is the engine's shortcoming.
      loaded.problem = fmt::format("module {} does not load: {}", id, error.what());
    }
  }
  return loaded;
}

ModuleLoader::Preparation ModuleLoader::try_preparing(const trace::Kernel& kernel) {
  Preparation prepared;
  try {
    guarded(kernel.module, [&] { prepared.is_replaced = engine_.prepare(kernel); });
  } catch (const Unsupported& refusal) {
    prepared.problem = refusal.what();
  }
  return prepared;
}

}  // namespace lockstep::replay
