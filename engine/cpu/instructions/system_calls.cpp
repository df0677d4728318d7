// The functions that the driver gives every module: vprintf, __assertfail, malloc and free.

#include <algorithm>
#include <cstdio>
#include <string>

#include "engine/cpu/access.h"
#include "engine/cpu/instructions/calls.h"

namespace lockstep::engine::cpu {
namespace {

constexpr size_t text_limit = 1 << 16;

/// One thread's call.
class SystemCall {
 public:
  SystemCall(Warp& warp, const Op& op, uint32_t lane)
      : warp_(warp), op_(op), lane_(lane), site_(warp.grid().program.calls[op.immediate]) {}

  const Grid& grid() const { return warp_.grid(); }
  uint8_t junk(Conditions::Flag where) const { return warp_.block().junk(where); }
  [[noreturn]] void fault(const std::string& what) const { warp_.fault(lane_, what); }

  template <class T = uint64_t>
  T argument(size_t index) const {
    return load<T>(warp_.frame(site_.caller, lane_) + site_.arguments[index].offset);
  }

  template <class T>
  void give(T result) const {
    store(warp_.frame(site_.caller, lane_) + site_.results[0].offset, result);
  }

  /// Reads the next value at or after `address` that is aligned, and moves past it.
  template <class T>
  T take(uint64_t& address) const {
    address = round_up(address, sizeof(T)) + sizeof(T);
    return load<T>(Access(warp_, op_, sizeof(T), false).at(lane_, address - sizeof(T)));
  }

  std::string text(uint64_t address) const {
    warp_.check_time();
    if (address == 0) return "(null)";
    std::string result;
    for (char c = take<char>(address); c != 0 && result.size() < text_limit; c = take<char>(address))
      result += c;
    return result;
  }

 private:
  Warp& warp_;
  const Op& op_;
  uint32_t lane_;
  const CallSite& site_;
};

/// `specification` has only flags, digits and a conversion that suits T.
template <class T>
std::string format_value(const std::string& specification, T value) {
  std::string text(text_limit, 0);
  const int size = std::snprintf(text.data(), text.size(), specification.c_str(), value);
  return text.substr(0, std::clamp<int>(size, 0, text_limit - 1));
}

/// Formats the next of `arguments`. `start` is the percent sign, flags, width and precision.
std::string convert(const SystemCall& call, uint64_t& arguments, const std::string& start,
                    const std::string& size, char conversion) {
  if (conversion == 's') return format_value(start + 's', call.text(call.take<uint64_t>(arguments)).c_str());
  if (conversion == 'p') return fmt::format("{:#x}", call.take<uint64_t>(arguments));
  if (std::string_view("eEfFgGaA").find(conversion) != std::string_view::npos)
    return format_value(start + conversion, call.take<double>(arguments));
  if (conversion == 'c') return format_value(start + 'c', call.take<int>(arguments));
  if (size.empty() || size[0] == 'h')
    return format_value(start + (size.empty() ? "" : "h") + conversion, call.take<int>(arguments));
  return format_value(start + "ll" + conversion, call.take<long long>(arguments));
}

/// Returns the number of arguments, as CUDA's printf does.
void print(const SystemCall& call) {
  if (call.argument(0) == 0) return call.give(-1);
  const std::string format = call.text(call.argument(0));
  uint64_t arguments = call.argument(1);
  int count = 0;
  std::string text;
  for (size_t at = 0; at < format.size() && text.size() < text_limit;) {
    const auto take_any_of = [&](std::string_view letters) {
      const size_t start = std::exchange(at, std::min(format.find_first_not_of(letters, at), format.size()));
      return format.substr(start, at - start);
    };
    if (format[at++] != '%') {
      text += format[at - 1];
      continue;
    }
    std::string start = "%" + take_any_of("#+- 0");
    for (const bool precision : {false, true}) {
      if (precision && take_any_of(".").empty()) break;
      if (precision) start += '.';
      const bool given = !take_any_of("*").empty();
      start += given ? std::to_string(std::clamp(call.take<int>(arguments), precision ? 0 : -9999, 9999))
                     : take_any_of("0123456789").substr(0, 4);
      count += given ? 1 : 0;
    }
    const std::string size = take_any_of("hlzjt");
    const char conversion = at < format.size() ? format[at++] : '%';
    if (std::string_view("cdiouxXpeEfFgGaAs").find(conversion) == std::string_view::npos) {
      text += conversion;
    } else {
      text += convert(call, arguments, start, size, conversion);
      ++count;
    }
  }
  if (call.grid().print) call.grid().print(text);
  call.give(count);
}

void fail_assertion(const SystemCall& call) {
  const auto printable = [&](size_t index) {
    std::string text = call.text(call.argument(index)).substr(0, 500);
    std::ranges::replace_if(
        text, [](char c) { return c < ' ' || c > '~'; }, '?');
    return text;
  };
  call.fault(fmt::format("the assertion `{}` at {}:{} fails", printable(0), printable(1),
                         call.argument<uint32_t>(2)));
}

void allocate(const SystemCall& call) {
  call.give(call.grid().heap.allocate(call.argument(0), call.junk(Conditions::junk_heap)));
}

void release(const SystemCall& call) {
  const uint64_t address = call.argument(0);
  if (address == 0 || call.grid().heap.free(address)) return;
  if (Heap::could_be_a_gpus(address) && !call.grid().memory.find(address).holds(address, 1)) {
    fail<Unsupported>("kernel {} frees {:#x}, which may come from an earlier launch's malloc",
                      call.grid().program.name, address);
  }
  call.fault(fmt::format("frees {:#x}, which is no live allocation", address));
}

template <void (*Function)(const SystemCall&)>
void run_system_call(Warp& warp, const Op& op) {
  warp.block().take_turn();
  for_each_lane(warp.active(), [&](uint32_t lane) { Function(SystemCall(warp, op, lane)); });
}

}  // namespace

Handler find_system_call(std::string_view name, const CallSite& site) {
  using Sizes = std::initializer_list<uint32_t>;
  const auto is = [&](std::string_view known, Sizes arguments, Sizes results) {
    return name == known && std::ranges::equal(site.arguments, arguments, {}, &FrameSpan::size) &&
           std::ranges::equal(site.results, results, {}, &FrameSpan::size);
  };
  if (is("vprintf", {8, 8}, {4})) return run_system_call<print>;
  if (is("__assertfail", {8, 8, 4, 8, 8}, {})) return run_system_call<fail_assertion>;
  if (is("malloc", {8}, {8})) return run_system_call<allocate>;
  if (is("free", {8}, {})) return run_system_call<release>;
  return nullptr;
}

}  // namespace lockstep::engine::cpu
