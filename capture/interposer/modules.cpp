#include "capture/interposer/modules.h"

#include <algorithm>

#include "base/names.h"
#include "cuda/launch.h"

namespace lockstep::capture {

using namespace cuda;

void Modules::add_module(Context& context, CUmodule module, ByteView image, trace::Owner owner,
                         JitOptions jit) {
  remove(module);
  Code& code = code_[module] = {.module = module, .context = &context, .copy = {image.begin(), image.end()}};
  code.image = code.copy;
  code.owner = std::move(owner);
  code.jit = std::move(jit);
  code_handles_[module] = {&code, &context};
}

void Modules::add_library(CUlibrary library, ByteView image, trace::Owner owner, bool is_preserved,
                          JitOptions jit, QueryId variable_query) {
  remove(library);
  Code& code = code_[library] = {.library = library,
                                 .image = image,
                                 .owner = std::move(owner),
                                 .jit = std::move(jit),
                                 .variable_query = variable_query};
  if (!is_preserved) {
    code.copy.assign(image.begin(), image.end());
    code.image = code.copy;
  }
  code_handles_[library] = {&code, nullptr};
}

void Modules::add_library_module(Context& context, CUmodule module, CUlibrary library) {
  const auto found = code_.find(library);
  if (found != code_.end()) code_handles_[module] = {&found->second, &context};
}

void Modules::unload(const Code::Instance& instance) {
  for (const trace::ResourceId variable : instance.variables) resources_.remove(variable);
  outbox_.post(trace::UnloadModule{instance.id});
}

void Modules::remove(void* code) {
  const auto found = code_.find(code);
  if (found == code_.end()) return;
  const Code* removed = &found->second;
  for (const auto& [context, instance] : removed->instances) unload(instance);
  std::erase_if(code_handles_, [&](const auto& entry) { return entry.second.code == removed; });
  std::erase_if(function_handles_, [&](const auto& entry) { return entry.second.function->code == removed; });
  code_.erase(found);
}

void Modules::remove_all(Context& context) {
  for (auto next = code_.begin(); next != code_.end();) {
    auto& [handle, code] = *next++;
    if (const auto instance = code.instances.extract(&context)) unload(instance.mapped());
    for (auto& [name, function] : code.functions) function.attributes.erase(&context);
    if (code.context == &context) remove(handle);
  }
  const auto belongs = [&](const auto& entry) { return entry.second.context == &context; };
  std::erase_if(code_handles_, belongs);
  std::erase_if(function_handles_, belongs);
}

void Modules::add_function(void* function, void* code, const std::string& name) {
  const auto found = code_handles_.find(code);
  if (found == code_handles_.end()) {
    function_handles_.erase(function);
    return;
  }
  const CodeHandle& owner = found->second;
  const auto [entry, is_new] = owner.code->functions.try_emplace(name);
  if (is_new) {
    entry->second = {.code = owner.code,
                     .name = name,
                     .ends_frame = !settings_.frame_end.empty() && kernel_matches(settings_.frame_end, name),
                     .is_wanted = settings_.kernels.takes(name)};
  }
  function_handles_[function] = {&entry->second, owner.context};
}

void Modules::add_kernel_function(const Context& context, CUfunction function, CUkernel kernel) {
  // A driver may use one handle for both.
  if (static_cast<void*>(function) == kernel) return;
  if (const FunctionHandle* found = find_function(kernel)) {
    function_handles_[function] = {found->function, &context};
  }
}

const Modules::FunctionHandle* Modules::find_function(void* function) {
  auto found = function_handles_.find(function);
  if (function != nullptr && found == function_handles_.end()) {
    // It came from a call that hands out many, or from an export table.
    const char* name = nullptr;
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
    if (attempt(driver_.cuFuncGetModule, &module, static_cast<CUfunction>(function)) == CUDA_SUCCESS &&
        attempt(driver_.cuFuncGetName, &name, static_cast<CUfunction>(function)) == CUDA_SUCCESS) {
      add_function(function, module, name);
    } else if (attempt(driver_.cuKernelGetLibrary, &library, static_cast<CUkernel>(function)) ==
                   CUDA_SUCCESS &&
               attempt(driver_.cuKernelGetName, &name, static_cast<CUkernel>(function)) == CUDA_SUCCESS) {
      add_function(function, library, name);
    }
    found = function_handles_.find(function);
  }
  return found == function_handles_.end() ? nullptr : &found->second;
}

void Modules::set_attribute(const Context* context, void* function, uint32_t attribute, int32_t value) {
  if (const FunctionHandle* found = find_function(function)) {
    found->function->attributes[found->context != nullptr ? found->context : context][attribute] = value;
  }
}

std::vector<trace::FunctionAttribute> Modules::attributes(const Context& context, const Function& function) {
  std::map<uint32_t, int32_t> merged;
  for (const Context* scope : {&context, static_cast<const Context*>(nullptr)}) {
    const auto found = function.attributes.find(scope);
    if (found != function.attributes.end()) merged.insert(found->second.begin(), found->second.end());
  }
  std::vector<trace::FunctionAttribute> list;
  list.reserve(merged.size());
  for (const auto& [id, value] : merged) list.push_back({id, value});
  return list;
}

std::vector<trace::Parameter> Modules::query_parameters(void* function, const Function& known) const {
  try {
    return parameter_layout(driver_, static_cast<CUfunction>(function));
  } catch (const Unsupported&) {
    const KernelLayout layout = sender_.ask_for_layout(known.code->image, known.name);
    if (!layout.error.empty())
      fail<Unsupported>("the driver cannot tell its kernel's parameters, and {}", layout.error);
    return layout.parameters;
  }
}

void Modules::allow_shared_bytes(const Context& context, CUfunction function, uint32_t bytes) {
  constexpr CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const FunctionHandle* handle = find_function(function);
  if (handle == nullptr || bytes == 0) return;
  const auto wanted = static_cast<int32_t>(bytes);
  const auto is_too_low = [&](const trace::FunctionAttribute& set) {
    return set.id == limit && set.value < wanted;
  };
  if (std::ranges::none_of(attributes(context, *handle->function), is_too_low)) return;
  // Raised where the program set it, since a context's limit would hide the kernel's from then on.
  auto& scopes = handle->function->attributes;
  const bool is_own = scopes[&context].contains(limit) || handle->context != nullptr;
  const auto kernel = reinterpret_cast<CUkernel>(function);
  if (is_own) {
    if (handle->context == nullptr) LOCKSTEP_CU(driver_, cuKernelGetFunction, &function, kernel);
    LOCKSTEP_CU(driver_, cuFuncSetAttribute, function, limit, wanted);
  } else {
    LOCKSTEP_CU(driver_, cuKernelSetAttribute, limit, wanted, kernel, context.device());
  }
  scopes[is_own ? &context : nullptr][limit] = wanted;
}

Function& Modules::prepare(const char* call, Context& context, void* function) {
  const FunctionHandle* handle = find_function(function);
  if (handle == nullptr) fail<Unsupported>("its kernel was loaded by a call that is not modelled");
  Function& found = *handle->function;
  if (!found.parameters) found.parameters = query_parameters(function, found);
  if (found.code->context != nullptr && found.code->context != &context) {
    fail<Unsupported>("its kernel belongs to another context");
  }
  post_module(call, context, *found.code);
  return found;
}

trace::KernelId Modules::kernel_id(Context& context, const Function& function) {
  Code::Instance& instance = function.code->instances.at(&context);
  trace::KernelId& id = instance.kernels[&function];
  if (id == 0) {
    id = ++last_kernel_;
    outbox_.post(trace::Kernel{id, instance.id, function.name, *function.parameters});
  }
  return id;
}

Code::Instance& Modules::post_module(const char* call, Context& context, Code& code) {
  Code::Instance& instance = code.instances[&context];
  if (instance.id != 0) return instance;
  instance.id = ++last_module_;
  const Bytes compiled = compilation_.replacement(call, context, code.image, code.jit);
  outbox_.post(trace::Module{.id = instance.id, .owner = code.owner},
               sender_.send_blob(compiled.empty() ? code.image : compiled, true));
  try {
    const VariableNames variables = sender_.ask_for_variables(context.architecture(), code.variable_query);
    if (!variables.error.empty()) fail("{}", variables.error);
    for (const std::string& name : variables.names) add_variable(call, context, code, name);
    goldens_.post_initial_values(instance.variables);
  } catch (const Error& error) {
    outbox_.blind_spot(call, fmt::format("the variables of a module cannot be read: {}", error.what()));
  }
  return instance;
}

std::optional<trace::ResourceId> Modules::add_variable(const char* call, Context& context, Code& code,
                                                       const std::string& name) {
  CUdeviceptr address = 0;
  size_t size = 0;
  CUresult result = code.library != nullptr
                        ? attempt(driver_.cuLibraryGetGlobal, &address, &size, code.library, name.c_str())
                        : attempt(driver_.cuModuleGetGlobal, &address, &size, code.module, name.c_str());
  if (result != CUDA_SUCCESS && code.library != nullptr &&
      attempt(driver_.cuLibraryGetManaged, &address, &size, code.library, name.c_str()) == CUDA_SUCCESS) {
    result = CUDA_SUCCESS;
  }
  // The compiler drops variables that no kernel uses.
  if (result == CUDA_ERROR_NOT_FOUND) return std::nullopt;
  check(driver_, "finding a variable", result);
  if (size == 0) return std::nullopt;
  if (const std::optional<Memory> known = resources_.find(address)) {
    if (resources_.at(known->id).context != &context)
      outbox_.blind_spot(call, fmt::format("two contexts share the managed variable {}", name));
    return std::nullopt;
  }

  unsigned is_managed = 0;
  attempt(driver_.cuPointerGetAttribute, &is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);

  Code::Instance& instance = code.instances.at(&context);
  const trace::Resource variable{
      .kind = trace::ResourceKind::variable,
      .size = size,
      .address = address,
      .module = instance.id,
      .name = name,
      .memory = is_managed != 0 ? trace::MemoryKind::managed : trace::MemoryKind::device};
  return instance.variables.emplace_back(resources_.add(context, variable).memory.id);
}

void Modules::expose_variable(const char* call, Context* current, void* code, const std::string& name) {
  const auto found = code_handles_.find(code);
  Context* context =
      found == code_handles_.end() || found->second.context == nullptr ? current : found->second.context;
  if (found == code_handles_.end() || context == nullptr) {
    return outbox_.blind_spot(call, "its module was loaded by a call that is not modelled");
  }
  const ContextScope scope(*context);
  post_module(call, *context, *found->second.code);
  if (const auto unlisted = add_variable(call, *context, *found->second.code, name)) {
    goldens_.post_initial_values({*unlisted});
  }
}

}  // namespace lockstep::capture
