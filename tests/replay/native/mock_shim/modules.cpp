// ZLUDA's compiler, d4r's native folders, and HIP's launches.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "base/os/this_process.h"
#include "base/parse.h"
#include "cuda/driver.h"
#include "module/binary/image_size.h"
#include "module/image.h"
#include "tests/replay/native/mock_shim/mock.h"

namespace mock_shim {
namespace {

namespace fs = std::filesystem;
using namespace lockstep;
using namespace lockstep::cuda;

constexpr int not_found = 500;
constexpr int launch_failed = 719;
bool is_reset = false;
constexpr int unknown_error = 999;

struct Module {
  uint64_t identity = 0;
  bool is_empty = false;
  bool is_direct =
      false;  ///< The native object stands for it, so its kernel is native whatever the log says.
  std::set<std::string> kernels;  ///< Those that the parser kept.
};

struct Function {
  std::string name;
  bool native = false;
};

std::map<Word, Module> modules;
std::map<Word, Function> functions;

bool holds(std::string_view text, std::string_view part) {
  return !part.empty() && text.find(part) != std::string_view::npos;
}

std::string contents_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

bool parses(std::string_view statement) {
  if (holds(statement, ".reg ")) {
    const std::string_view names = statement.substr(statement.find(".reg "));
    return !(holds(names, "<") && holds(names, ","));
  }
  if (holds(statement, "suld.")) return false;
  if (holds(statement, "mma.sync") && holds(statement, ".row.col.f16.")) return is_d4r();
  if (!holds(statement, "sust.")) return true;
  constexpr std::array d4rs{"sust.p.2d.b32.zero", "sust.p.2d.v4.b32.zero", "sust.b.2d.b32.zero",
                            "sust.b.2d.v2.b16.zero"};
  return is_d4r() && std::ranges::any_of(d4rs, [&](const char* form) { return holds(statement, form); });
}

Module parse(const std::string& ptx) {
  // A lone `_`, as in a .callprototype, stops the lexer, and then nothing is kept.
  Module parsed{.identity = 14695981039346656037U, .is_empty = ptx.empty() || holds(ptx, ".callprototype")};
  for (const unsigned char byte : ptx) parsed.identity = (parsed.identity ^ byte) * 1099511628211U;
  constexpr std::string_view entry = ".entry ";
  for (size_t start = ptx.find(entry); start != std::string::npos && !parsed.is_empty;) {
    start += entry.size();
    const size_t next = ptx.find(entry, start);
    const std::string name = ptx.substr(start, ptx.find('(', start) - start);
    bool is_kept = !asked("drop:" + name);
    std::istringstream body(ptx.substr(start, next - start));
    for (std::string statement; std::getline(body, statement, ';');) is_kept &= parses(statement);
    if (is_kept) parsed.kernels.insert(name);
    start = next;
  }
  return parsed;
}

bool is_verbose() {
  return !environment_variable("D4R_ZLUDA_VERBOSE").empty();
}

/// The Windows build leaves the switch for its log out of the key.
void log_compile(const Module& compiled) {
  const std::string file = value_of("compiles");
  if (file.empty() || compiled.kernels.contains("hash_pages")) return;
  std::ofstream log(fs::path(file), std::ios::app | std::ios::binary);
  for (const std::string& name : compiled.kernels) log << name << ' ';
  log << (asked("d4r") && is_verbose() ? "verbose\n" : "plain\n");
}

/// As strict as d4r: a byte order mark spoils the first line.
bool is_listed(const fs::path& folder, const std::string& name, uint64_t identity) {
  std::istringstream manifest(contents_of(folder / "d4r-kernels.txt"));
  for (std::string line; std::getline(manifest, line);) {
    std::istringstream fields(line);
    std::string listed_name;
    uint64_t hash = 0;
    if (fields >> listed_name >> std::hex >> hash && listed_name == name && hash == identity) return true;
  }
  return false;
}

bool takes_native(const std::string& name, uint64_t identity) {
  const fs::path folder = environment_variable("D4R_ZLUDA_NATIVE_DIR");
  if (!is_d4r() || folder.empty()) return false;
  const auto miss = [&](const std::string& reason) {
    say(fmt::format("[d4r-native] miss kernel=\"{}\" reason={} fallback=translated", name, reason));
    return false;
  };
  if (asked("d4r-windows") && !is_listed(folder, name, identity))
    return miss(fmt::format("ptx_identity hash=Some({:016x})", identity));
  const fs::path object = folder / (name + ".hsaco");
  if (contents_of(object).empty())
    return asked("d4r-windows") && miss("object_missing error=No such file (os error 2)");
  if (asked("reject-objects")) {
    say("[d4r-native] failed to load " + object.string());
    return false;
  }
  if (!asked("only-launch-log"))
    say(fmt::format("[d4r-native] \"{}\" -> {} (prep: None, block_z: 0)", name, object.string()));
  return true;
}

/// The Windows build looks for the native kernel at once if a module holds one kernel and nothing else.
bool loads_directly(const std::string& ptx, const Module& parsed) {
  if (!asked("d4r-windows") || parsed.kernels.size() != 1 || ptx.find(".entry ") != ptx.rfind(".entry "))
    return false;
  if (holds(ptx, ".func ") || holds(ptx, ".global .") || holds(ptx, ".const .")) return false;
  const std::string& name = *parsed.kernels.begin();
  if (!takes_native(name, parsed.identity)) return false;
  say(fmt::format("[d4r-native] module_direct kernel=\"{}\" translated_jit=skipped", name));
  return true;
}

unsigned static_shared_bytes(Word function) {
  int bytes = 0;
  forward("cuFuncGetAttribute", {word(&bytes), CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function});
  return bytes;
}

}  // namespace

int load_module(const std::string& call, Arguments x) {
  const auto* image = pointer<const uint8_t>(x[1]);
  std::string ptx = module::find_ptx(module::image_at(image)).value_or("");
  Module parsed = parse(ptx);
  parsed.is_direct = loads_directly(ptx, parsed);
  if (!parsed.is_direct) {
    if (holds(ptx, value_of("unloadable"))) return unknown_error;
    if (holds(ptx, value_of("fatal"))) abort_saying("LLVM ERROR: Cannot select: intrinsic");
    log_compile(parsed);
  }
  if (asked("wrong-hashes") && holds(ptx, "hash_pages")) ptx.replace(ptx.find("xor.b64"), 3, "and");
  const std::vector<std::string> mistake = split(value_of("miscompile"), '>');
  for (size_t at = 0;
       !mistake.empty() && !holds(ptx, "hash_pages") && (at = ptx.find(mistake[0], at)) != std::string::npos;
       at += mistake[1].size())
    ptx.replace(at, mistake[0].size(), mistake[1]);
  if (parsed.is_empty) ptx = ".version 8.0\n.target sm_89\n.address_size 64\n";
  x[1] = word(ptx.c_str());
  const int result = forward(call, x);
  if (result == 0) modules[*pointer<Word>(x[0])] = parsed;
  return result;
}

int get_function(const std::string& call, Arguments x) {
  const std::string name = pointer<const char>(x[2]);
  const bool native = takes_native(name, modules[x[1]].identity);
  if (!native && !modules[x[1]].kernels.contains(name)) return not_found;
  if (const std::string twin = value_of("twin"); (native || modules[x[1]].is_direct) && !twin.empty())
    forward("cuModuleLoadData", {word(&x[1]), word(contents_of(twin).c_str())});
  const int result = forward(call, x);
  if (result != 0) return result;
  const Word function = *pointer<Word>(x[0]);
  functions[function] = {name, native};
  // HIP has no limit that a program must raise.
  return forward("cuFuncSetAttribute", {function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        shared_memory_bytes - static_shared_bytes(function)});
}

int get_function_attribute(const std::string& call, const Arguments& x) {
  const bool asks_bounds = static_cast<CUfunction_attribute>(x[1]) == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
  if (!asks_bounds || !asked("bounds:" + functions[x[2]].name)) return forward(call, x);
  *pointer<int>(x[0]) = 1;
  return 0;
}

int set_function_attribute(const std::string& call, const Arguments& x) {
  if (static_cast<CUfunction_attribute>(x[1]) != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return forward(call, x);
  return static_cast<unsigned>(x[2]) + static_shared_bytes(x[0]) > shared_memory_bytes ? invalid_value : 0;
}

int synchronize(const std::string& call, const Arguments& x) {
  return is_reset ? launch_failed : forward(call, x);
}

int launch(const std::string& call, const Arguments& x) {
  const Function& function = functions[x[0]];
  const auto size = [&](size_t nth) { return static_cast<unsigned>(x[nth]); };
  const bool has_extra = x[10] != 0;
  if (asked("only-extra") ? !has_extra : has_extra && !is_d4r()) return not_supported;
  if (asked("refuse:" + function.name)) return not_supported;
  if (asked("bounds:" + function.name) && size(4) * size(5) * size(6) > 1) return launch_failed;
  if (size(7) > shared_memory_bytes) return invalid_value;
  if (size(7) + static_shared_bytes(x[0]) > shared_memory_bytes)
    abort_saying("Callback: Queue aborting with error : HSA_STATUS_ERROR_INVALID_ALLOCATION");
  is_reset |= asked("reset:" + function.name);
  if (asked("crash:" + function.name)) abort_saying("Memory access fault by GPU node-1");
  if (function.name == "k" && !value_of("signal").empty()) std::raise(std::stoi(value_of("signal")));
  if (function.name == "k" && asked("no-memory")) std::thread([] { throw std::bad_alloc(); }).join();
  if (asked("panic:" + function.name)) panic_at("zluda/src/impl/function.rs:9:1", "not yet implemented");
  if (volatile Word nowhere = 0; asked("wild:" + function.name)) *pointer<volatile int>(nowhere) = 1;
  while (asked("hang:" + function.name)) std::this_thread::sleep_for(std::chrono::hours(1));
  if (asked("d4r-windows") && is_verbose()) {
    say(fmt::format("[d4r-launch] kernel=\"{}\" backend={} grid={},{},{} block={},{},{}", function.name,
                    function.native ? "native" : "translated", size(1), size(2), size(3), size(4), size(5),
                    size(6)));
  }
  return forward(call, x);
}

}  // namespace mock_shim
