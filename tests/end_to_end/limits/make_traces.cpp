// Writes small traces that claim much into the folder that it is given.

#include <functional>

#include "base/limits.h"
#include "tests/support/trace_builder.h"

namespace lockstep::test {
namespace {

using namespace trace;

constexpr uint64_t gib = uint64_t{1} << 30;
constexpr uint64_t address = uint64_t{0x7e} << 40;

Blob blob_of(uint64_t size, const Hash& page) {
  return {size, std::vector<Hash>(page_count(size), page)};
}

void add_buffer(Writer& writer, uint64_t size) {
  writer.append(Resource{.id = 1, .size = size, .address = address});
}

void add_fill(Writer& writer, uint64_t size) {
  writer.append(Step{.number = 1, .operation = Fill{{1}, {size}, 0, 1}});
}

void add_launch(Writer& writer, const Blob& image) {
  add_buffer(writer, 256);
  writer.append(Module{1, image});
  writer.append(Kernel{1, 1, "k"});
  writer.append(Step{.number = 1, .operation = Launch{.kernel = 1}});
}

void make_traces(const std::filesystem::path& folder) {
  const auto make = [&](const char* name, const std::function<void(Writer&)>& write) {
    Writer writer(folder / name, {});
    write(writer);
    writer.finish({.complete = true});
  };
  for (const auto& [name, size] : {std::pair{"terabyte", 1024 * gib}, {"past-terabyte", 1024 * gib + 1}}) {
    make(name, [size = size](Writer& writer) {
      add_buffer(writer, size);
      add_fill(writer, size);
    });
  }
  for (const bool uploads : {true, false}) {
    make(uploads ? "upload" : "readback", [&](Writer& writer) {
      add_buffer(writer, 60 * gib);
      const Copy copy{{uploads ? 0U : 1U}, {uploads ? 1U : 0U}, {60 * gib}, blob_of(60 * gib, zero_page())};
      writer.append(Step{.number = 1, .operation = copy});
    });
  }
  make("module", [](Writer& writer) { add_launch(writer, blob_of(2 * gib, zero_page())); });
  make("past-module", [](Writer& writer) { add_launch(writer, blob_of(2 * gib + 1, zero_page())); });
  make("missing-pages", [](Writer& writer) { add_launch(writer, blob_of(gib, hash_page(Bytes{1}))); });
  make("many-modules", [](Writer& writer) {
    for (uint32_t id = 1; id <= 30; ++id) {
      writer.append(Module{id, blob_of(gib / 8 - id, zero_page())});
      writer.append(Kernel{id, id, "k"});
    }
  });
  make("long-name", [](Writer& writer) {
    writer.append(Module{1, {}});
    writer.append(Kernel{1, 1, std::string(limits::name_bytes + 1, 'k')});
  });
  make("many-calls", [](Writer& writer) {
    for (int call = 0; call < 2000; ++call) writer.append(BlindSpot{std::to_string(call), "unknown"});
    add_buffer(writer, 4);
    add_fill(writer, 4);
  });
  make("kernel", [](Writer& writer) {
    add_launch(writer,
               writer.put_blob(as_bytes(".version 8.0 .target sm_89 .address_size 64 .entry k() { ret; }")));
  });
}

}  // namespace
}  // namespace lockstep::test

int main(int count, char** arguments) {
  if (count != 2) return 2;
  lockstep::test::make_traces(arguments[1]);
}
