#include "capture/interposer/nvtx.h"

#include <pthread.h>
#include <bit>

#include <algorithm>
#include <cstring>
#include <cwchar>
#include <initializer_list>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/names.h"

namespace lockstep::capture::nvtx {
namespace {

/// A domain and a registered string are each a pointer to their text; the default domain is null.
using Handle = const std::string*;

/// nvtxEventAttributes_t.
struct Attributes {
  enum Kind : int32_t { narrow = 1, wide = 2, registered = 3 };

  uint16_t version;
  uint16_t size;
  uint8_t category_color_and_payload[28];
  Kind kind;
  const void* message;
};

/// Every step carries its label, so a program that never closes its ranges must not make labels grow.
constexpr size_t longest_label = 256;

struct Shared {
  std::mutex mutex;
  std::set<std::string> handles;
  std::map<uint64_t, std::string> started;
  std::atomic<uint64_t> last_id = 0;
  std::string pattern;
  std::atomic<bool>* matched = nullptr;
  std::atomic<uint64_t> matches = 0;
};

/// Never destroyed: programs close ranges while they exit.
Shared& shared() {
  static Shared* const instance = [] {
    ::pthread_atfork([] { shared().mutex.lock(); }, [] { shared().mutex.unlock(); },
                     [] {
                       shared().matched = nullptr;
                       shared().mutex.unlock();
                     });
    return new Shared;
  }();
  return *instance;
}

struct Pushed {
  Handle domain;
  std::string text;
};

/// Null while this thread has none, so that a thread leaves nothing behind and needs no destructor.
thread_local std::vector<Pushed>* pushed = nullptr;

std::string text_of(const char* text) {
  return text == nullptr ? "" : std::string(text, ::strnlen(text, longest_label));
}

/// As UTF-8, whatever the locale.
std::string text_of(const wchar_t* text) {
  std::string bytes;
  for (; text != nullptr && *text != 0 && bytes.size() < longest_label; ++text) {
    const auto code = std::bit_cast<uint32_t>(*text);
    int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes += static_cast<char>((tail == 0 ? 0 : 0xff80 >> tail) | code >> 6 * tail);
    while (tail-- != 0) bytes += static_cast<char>(0x80 | (code >> 6 * tail & 0x3f));
  }
  return bytes;
}

std::string text_of(const Attributes* event) {
  if (event == nullptr || event->size < sizeof *event || event->message == nullptr) return "";
  switch (event->kind) {
    case Attributes::narrow: return text_of(static_cast<const char*>(event->message));
    case Attributes::wide: return text_of(static_cast<const wchar_t*>(event->message));
    case Attributes::registered: return *static_cast<Handle>(event->message);
    default: return "";
  }
}

void count_if_matching(const std::string& text) {
  Shared& all = shared();
  const std::lock_guard lock(all.mutex);
  if (all.matched == nullptr || !glob_matches(all.pattern, text)) return;
  *all.matched = true;
  ++all.matches;
}

int depth_in(Handle domain) {
  return pushed == nullptr ? 0 : static_cast<int>(std::ranges::count(*pushed, domain, &Pushed::domain));
}

// NVTX's functions, in their forms that take a domain.

template <class Message>
void mark(Handle, const Message* message) {
  count_if_matching(text_of(message));
}

template <class Message>
uint64_t start(Handle, const Message* message) {
  Shared& all = shared();
  const std::lock_guard lock(all.mutex);
  all.started.emplace(++all.last_id, text_of(message));
  return all.last_id;
}

void end(Handle, uint64_t id) {
  std::unique_lock lock(shared().mutex);
  const auto ended = shared().started.extract(id);
  lock.unlock();
  if (ended) count_if_matching(ended.mapped());
}

template <class Message>
int push(Handle domain, const Message* message) {
  if (pushed == nullptr) pushed = new std::vector<Pushed>;
  pushed->push_back({domain, text_of(message)});
  return depth_in(domain) - 1;
}

int pop(Handle domain) {
  const int level = depth_in(domain) - 1;
  if (level < 0) return level;
  auto last = pushed->end() - 1;
  while (last->domain != domain) --last;
  count_if_matching(last->text);
  pushed->erase(last);
  if (pushed->empty()) delete std::exchange(pushed, nullptr);
  return level;
}

template <class Message>
Handle make_handle(Handle, const Message* message) {
  const std::lock_guard lock(shared().mutex);
  return &*shared().handles.insert(text_of(message)).first;
}

/// The form of `Function` that takes no domain.
template <auto Function, class... Arguments>
auto plain(Arguments... arguments) {
  return Function(nullptr, arguments...);
}

// How a tool installs itself: each copy of NVTX in the program has tables of pointers to its functions.

using AnyFunction = void (*)();

struct Callbacks {
  size_t size;
  int (*get_table)(uint32_t module, AnyFunction*** slots, unsigned* last_slot);
};

struct Slot {
  template <class Function>
  Slot(unsigned number, Function* given) : index(number), function(reinterpret_cast<AnyFunction>(given)) {}

  unsigned index;
  AnyFunction function;
};

void install(const Callbacks& callbacks, uint32_t module, std::initializer_list<Slot> functions) {
  AnyFunction** slots = nullptr;
  unsigned last_slot = 0;
  if (callbacks.get_table(module, &slots, &last_slot) == 0) return;
  for (const Slot& slot : functions) {
    if (slot.index <= last_slot && slots[slot.index] != nullptr) *slots[slot.index] = slot.function;
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    const void* (*get_export_table)(uint32_t)) {
  constexpr uint32_t callbacks_table = 1, core_module = 1, domain_module = 5;
  const auto* callbacks = static_cast<const Callbacks*>(get_export_table(callbacks_table));
  if (callbacks == nullptr || callbacks->size < sizeof *callbacks) return 0;
  install(*callbacks, core_module,
          {{1, &plain<mark<Attributes>, const Attributes*>},
           {2, &plain<mark<char>, const char*>},
           {3, &plain<mark<wchar_t>, const wchar_t*>},
           {4, &plain<start<Attributes>, const Attributes*>},
           {5, &plain<start<char>, const char*>},
           {6, &plain<start<wchar_t>, const wchar_t*>},
           {7, &plain<end, uint64_t>},
           {8, &plain<push<Attributes>, const Attributes*>},
           {9, &plain<push<char>, const char*>},
           {10, &plain<push<wchar_t>, const wchar_t*>},
           {11, static_cast<int (*)()>([] { return pop(nullptr); })}});
  install(*callbacks, domain_module,
          {{1, &mark<Attributes>},
           {2, &start<Attributes>},
           {3, &end},
           {4, &push<Attributes>},
           {5, &pop},
           {10, &make_handle<char>},
           {11, &make_handle<wchar_t>},
           {12, &plain<make_handle<char>, const char*>},
           {13, &plain<make_handle<wchar_t>, const wchar_t*>}});
  return 1;
}

std::string label() {
  std::string joined;
  const auto append = [&](const std::string& text) {
    if (!text.empty()) joined += joined.empty() ? text : " / " + text;
    return joined.size() < longest_label;
  };
  // Most programs start none, and need not take the lock for each step.
  if (shared().last_id != 0) {
    const std::lock_guard lock(shared().mutex);
    for (const auto& [id, text] : shared().started) {
      if (!append(text)) return joined;
    }
  }
  if (pushed == nullptr) return joined;
  for (const Pushed& range : *pushed) {
    if (!append(range.text)) break;
  }
  return joined;
}

void count_matches(const std::string& pattern, std::atomic<bool>& matched) {
  const std::lock_guard lock(shared().mutex);
  shared().pattern = pattern;
  shared().matched = &matched;
}

uint64_t matches() {
  return shared().matches;
}

}  // namespace lockstep::capture::nvtx
