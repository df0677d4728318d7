#pragma once

#include "capture/interposer/compilation.h"
#include "capture/interposer/goldens.h"

namespace lockstep::capture {

struct Code;

/// A kernel of a module or library, under however many handles.
struct Function {
  Code* code = nullptr;
  std::string name;
  bool ends_frame = false;  ///< Matches --frame-end.
  bool is_wanted = false;   ///< Passes --kernel and --skip-kernel.
  std::optional<std::vector<trace::Parameter>> parameters;
  /// By context. Those under null were set for all contexts; a context's own override them.
  std::map<const Context*, std::map<uint32_t, int32_t>> attributes;
};

/// A module, which lives in one context, or a library, which the driver loads into each that uses it.
struct Code {
  struct Instance {
    trace::ModuleId id = 0;
    std::vector<trace::ResourceId> variables;
    std::map<const Function*, trace::KernelId> kernels;
  };

  cuda::CUlibrary library = nullptr;
  cuda::CUmodule module = nullptr;
  Context* context = nullptr;  ///< Null for a library.
  ByteView image;
  Bytes copy;  ///< Holds the image, unless the program promised to keep it.
  trace::Owner owner;
  JitOptions jit;
  QueryId variable_query = 0;  ///< From Sender::ask_ahead(), or 0.
  std::map<std::string, Function> functions;
  /// For each context in which it has been used, and so posted to the trace.
  std::map<Context*, Instance> instances;
};

/// The parts of the Recording that Modules works with.
struct ModulesParts {
  const cuda::Driver& driver_;
  const Settings& settings_;
  Sender& sender_;
  Outbox& outbox_;
  Resources& resources_;
  Goldens& goldens_;
  Compilation& compilation_;
};

/// The code that the program has loaded. A module is posted only once it is used: programs load many times
/// more than they run.
class Modules : ModulesParts {
 public:
  explicit Modules(const ModulesParts& parts) : ModulesParts(parts) {}

  // A `code` is a CUmodule or a CUlibrary, and a `function` a CUfunction or a CUkernel. Unknown ones are
  // passed over; a launch of such a kernel is then not modelled.

  void add_module(Context& context, cuda::CUmodule module, ByteView image, trace::Owner owner,
                  JitOptions jit = {});
  void add_library(cuda::CUlibrary library, ByteView image, trace::Owner owner, bool is_preserved,
                   JitOptions jit, QueryId variable_query = 0);
  /// `module` is how `context` sees `library`.
  void add_library_module(Context& context, cuda::CUmodule module, cuda::CUlibrary library);
  void remove(void* code);
  void remove_all(Context& context);

  void add_function(void* function, void* code, const std::string& name);
  void add_kernel_function(const Context& context, cuda::CUfunction function, cuda::CUkernel kernel);
  /// `context` is null for all contexts.
  void set_attribute(const Context* context, void* function, uint32_t attribute, int32_t value);
  bool knows(void* function) { return find_function(function) != nullptr; }
  /// A graph's node keeps its dynamic shared memory when the program lowers the kernel's limit afterwards.
  /// A plain launch does not, so this raises the limit again.
  void allow_shared_bytes(const Context& context, cuda::CUfunction function, uint32_t bytes);

  /// The program has been given a variable's address.
  void expose_variable(const char* call, Context* current, void* code, const std::string& name);

  /// Readies a launch: finds the kernel and its parameters, and posts its module. Throws Unsupported for
  /// a kernel that cannot be described.
  Function& prepare(const char* call, Context& context, void* function);
  /// Posts the Kernel if this is its first recorded launch. After prepare().
  trace::KernelId kernel_id(Context& context, const Function& function);
  static std::vector<trace::FunctionAttribute> attributes(const Context& context, const Function& function);

 private:
  struct CodeHandle {
    Code* code;
    Context* context;  ///< Null for a CUlibrary.
  };

  struct FunctionHandle {
    Function* function;
    const Context* context;  ///< Null for a CUkernel.
  };

  const FunctionHandle* find_function(void* function);
  std::vector<trace::Parameter> query_parameters(void* function, const Function& known) const;
  Code::Instance& post_module(const char* call, Context& context, Code& code);
  /// Nothing if the driver has no such variable, or it is a resource already.
  std::optional<trace::ResourceId> add_variable(const char* call, Context& context, Code& code,
                                                const std::string& name);
  void unload(const Code::Instance& instance);

  /// By the handle that loading returned.
  std::unordered_map<void*, Code> code_;
  std::unordered_map<void*, CodeHandle> code_handles_;
  std::unordered_map<void*, FunctionHandle> function_handles_;
  trace::ModuleId last_module_ = 0;
  trace::KernelId last_kernel_ = 0;
};

}  // namespace lockstep::capture
