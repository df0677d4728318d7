#include "base/python.h"

#include <exception>

#include "base/file.h"
#include "base/os/child_process.h"
#include "base/os/library_names.h"
#include "base/os/shared_library.h"
#include "base/os/this_process.h"
#include "base/parse.h"

namespace lockstep::python {
namespace {

namespace fs = std::filesystem;

/// Writes the interpreter's path and its library's to the file that it is given, or else what is amiss.
/// library_names::python_search goes in the place of `{}`.
constexpr const char* probe = R"(
import sys
sys.path = [folder for folder in sys.path if folder]
def finish(code, text):
    with open(sys.argv[1], "w") as file:
        file.write(text)
    sys.exit(code)
if sys.version_info < (3, 11):
    finish(1, "is older than 3.11")
import importlib.util, os
if not importlib.util.find_spec("numpy"):
    finish(1, "has no NumPy")
{}
for folder in folders:
    if os.path.isabs(folder) and os.path.exists(os.path.join(folder, name)):
        finish(0, sys.executable + "\n" + os.path.join(folder, name))
finish(1, "has no " + name)
)";

/// Imports the package from the folder `{}`, in hexadecimal, without putting its neighbours on the path.
constexpr const char* bootstrap = R"(
import importlib.util, os, sys
sys.dont_write_bytecode = True
spec = importlib.util.spec_from_file_location("lockstep", os.fsdecode(bytes.fromhex("{}")) + "/__init__.py")
sys.modules["lockstep"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["lockstep"])
import lockstep._embedded
)";

struct Installation {
  std::string program;
  std::string library;
};

Installation examine(const std::string& program) {
  const TemporaryFolder folder;
  const fs::path file = folder / "answer";
  const std::string script = fmt::format(fmt::runtime(probe), library_names::python_search);
  const int code =
      ChildProcess({program, "-B", "-c", script, file.string()}, current_environment()).wait().code;
  if (!exists(file)) fail("{} exited with status {}", program, code);
  const std::string answer(as_text(read_file(file)));
  if (code != 0) fail("{} {}", program, answer);
  const size_t end = answer.find('\n');
  return {answer.substr(0, end), answer.substr(end + 1)};
}

Installation find_python() {
  std::string list = environment_variable("LOCKSTEP_PYTHON");
  if (list.empty()) list = library_names::python_programs;
  std::string reasons;
  for (const std::string& program : split(list, path_list_separator)) {
    try {
      return examine(program);
    } catch (const Error& error) {
      reasons += fmt::format("{}; ", error.what());
    }
  }
  fail<Unavailable>("no Python will do: {}LOCKSTEP_PYTHON can name another", reasons);
}

fs::path find_package() {
  const fs::path beside = support_folder() / "python" / "lockstep";
  // In a wheel it is the package that holds the program.
  for (const fs::path& folder : {beside, support_folder().parent_path().parent_path()}) {
    if (exists(folder / "_embedded.py")) return folder;
  }
  fail<Unavailable>("{} is missing", beside.string());
}

SharedLibrary load_library(const std::string& path) try {
  // Extension modules such as NumPy's take Python's symbols from the global scope.
  return SharedLibrary(path, SharedLibrary::Symbols::global);
} catch (const Unavailable& error) {
  fail<Unavailable>("Python does not load: {}", error.what());
}

/// What ctypes calls. The answer lasts until the next question; null means that the host threw.
struct Conversation {
  const Host& host;
  std::string answer;
  std::exception_ptr failure;

  static const char* ask(Conversation* self, const char* question, uint64_t number, uint64_t offset,
                         uint8_t* bytes, uint64_t size) noexcept {
    if (self->failure) return nullptr;
    try {
      self->answer = self->host(question, number, offset, {bytes, size});
      return self->answer.c_str();
    } catch (...) {
      self->failure = std::current_exception();
      return nullptr;
    }
  }
};

/// Uses only functions of Python's stable ABI, so one build serves every version.
class Interpreter {
 public:
  explicit Interpreter(const Installation& found) : library_(load_library(found.library)) {
    std::string package;
    for (const char letter : find_package().string())
      package += fmt::format("{:02x}", static_cast<uint8_t>(letter));
    // By the program's name Python finds its standard library, and its virtual environment.
    api<void>("Py_SetProgramName", api<wchar_t*>("Py_DecodeLocale", found.program.c_str(), nullptr));
    api<void>("Py_InitializeEx", 0);  // Signals stay ours.
    const std::string code = fmt::format(fmt::runtime(bootstrap), package);
    if (api<int>("PyRun_SimpleStringFlags", code.c_str(), nullptr) == 0) {
      entry_ = api<Object>("PyObject_GetAttrString",
                           api<Object>("PyImport_ImportModule", "lockstep._embedded"), "enter");
    }
    api<void*>("PyEval_SaveThread");
  }

  /// The first letter of the answer says whether the function raised.
  std::string enter(const std::string& function, const std::vector<ByteView>& arguments,
                    Conversation& conversation) const {
    if (entry_ == nullptr) fail<Unavailable>("Python cannot import NumPy, or the lockstep package");
    std::vector<uint64_t> spans;
    for (const ByteView argument : arguments)
      spans.insert(spans.end(), {reinterpret_cast<uintptr_t>(argument.data()), argument.size()});
    const int lock = api<int>("PyGILState_Ensure");
    const auto call = reinterpret_cast<Object (*)(Object, const char*, ...)>(symbol("PyObject_CallFunction"));
    const Object result = call(entry_, "sKKKK", function.c_str(), spans.data(), arguments.size(),
                               &Conversation::ask, &conversation);
    std::string answer = "!an exception that could not be described";
    if (result != nullptr) {
      answer = api<const char*>("PyBytes_AsString", result);
      api<void>("Py_DecRef", result);
    } else {
      api<void>("PyErr_Clear");
    }
    api<void>("PyGILState_Release", lock);
    return answer;
  }

 private:
  using Object = void*;

  void* symbol(const char* name) const {
    void* found = library_.find(name);
    if (found == nullptr) fail<Unavailable>("this Python has no {}", name);
    return found;
  }

  template <class Result, class... Arguments>
  Result api(const char* name, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(symbol(name))(arguments...);
  }

  SharedLibrary library_;
  Object entry_ = nullptr;
};

}  // namespace

std::string call(const std::string& function, const std::vector<ByteView>& arguments, const Host& host) {
  static const Interpreter interpreter(find_python());
  Conversation conversation{host};
  const std::string answer = interpreter.enter(function, arguments, conversation);
  if (conversation.failure) std::rethrow_exception(conversation.failure);
  if (!answer.starts_with('=')) throw Raised(answer.substr(1));
  return answer.substr(1);
}

}  // namespace lockstep::python
