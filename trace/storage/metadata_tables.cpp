#include <unordered_map>

#include "trace/storage/table_support.h"
#include "trace/storage/tables.h"

namespace lockstep::trace {
namespace {

using namespace tables;

std::vector<std::string> read_strings(const flatbuffers::Vector<Offset<flatbuffers::String>>* stored) {
  std::vector<std::string> strings;
  if (stored == nullptr) return strings;
  for (const flatbuffers::String* text : *stored) strings.push_back(read(text));
  return strings;
}

Offset<fb::Device> write(Builder& builder, const Device& device) {
  return fb::CreateDevice(builder, static_cast<fb::Origin>(device.origin), builder.CreateString(device.name),
                          builder.CreateString(device.architecture), builder.CreateString(device.driver),
                          device.memory);
}

Device read_device(const fb::Device& device) {
  return {read_enum<Origin>(device.origin()), read(device.name()), read(device.architecture()),
          read(device.driver()), device.memory()};
}

Offset<fb::Ending> write(Builder& builder, const Ending& ending) {
  return fb::CreateEnding(builder, ending.complete, ending.exit_code, builder.CreateString(ending.reason),
                          builder.CreateVectorOfStrings(ending.calls_in_flight));
}

Ending read_ending(const fb::Ending& ending) {
  return {ending.complete(), ending.exit_code(), read(ending.reason()),
          read_strings(ending.calls_in_flight())};
}

}  // namespace

Offset<fb::Totals> tables::write_totals(Builder& builder, const Totals& totals) {
  return fb::CreateTotals(builder, totals.calls, totals.steps, totals.launches, totals.frames,
                          totals.resources, totals.modules, totals.kernels, totals.pages,
                          builder.CreateVectorOfStrings(totals.unmodelled));
}

Totals tables::read_totals(const fb::Totals& totals) {
  return {totals.calls(),   totals.steps(),     totals.launches(),
          totals.frames(),  totals.resources(), totals.modules(),
          totals.kernels(), totals.pages(),     read_strings(totals.unmodelled())};
}

Bytes encode(const Header& header) {
  Builder builder(header.outline.size() + (64 << 10));
  return finish(builder, fb::CreateHeader(builder, builder.CreateString(header.recorder), header.started,
                                          builder.CreateVectorOfStrings(header.command),
                                          builder.CreateVectorOfStrings(header.environment),
                                          static_cast<fb::Goldens>(header.goldens), header.frames.first,
                                          header.frames.last, builder.CreateString(header.frame_end),
                                          builder.CreateString(header.kernel), header.knows_writes,
                                          header.outline.empty() ? 0 : builder.CreateVector(header.outline),
                                          static_cast<fb::Sweep>(header.sweep), header.saved));
}

Header decode_header(ByteView table) {
  const Opened<fb::Header> opened(table);
  const auto& header = opened.root();
  return {.recorder = read(header.recorder()),
          .started = header.started(),
          .command = read_strings(header.command()),
          .environment = read_strings(header.environment()),
          .goldens = read_enum<Goldens>(header.goldens()),
          .frames = {header.first_frame(), header.last_frame()},
          .frame_end = read(header.frame_end()),
          .kernel = read(header.kernel()),
          .knows_writes = header.knows_writes(),
          .outline = read_vector<uint8_t>(header.outline()),
          .sweep = read_enum<Sweep>(header.sweep()),
          .saved = header.saved()};
}

Bytes encode(const Device& device) {
  Builder builder;
  return finish(builder, write(builder, device));
}

Device decode_device(ByteView table) {
  return read_device(Opened<fb::Device>(table).root());
}

Bytes encode(const Ending& ending) {
  Builder builder;
  return finish(builder, write(builder, ending));
}

Ending decode_ending(ByteView table) {
  return read_ending(Opened<fb::Ending>(table).root());
}

Bytes encode(const Index& index) {
  Builder builder;
  return finish(builder, fb::CreateIndex(builder, write(builder, index.device), write(builder, index.ending),
                                         write_totals(builder, index.totals),
                                         write_structs<fb::EventChunk>(builder, index.event_chunks),
                                         builder.CreateVector(index.call_chunks),
                                         write_structs<fb::PageEntry>(builder, index.pages),
                                         write_structs<fb::CheckpointEntry>(builder, index.checkpoints)));
}

Index decode_index(ByteView table) {
  const Opened<fb::Index> opened(table);
  const auto& index = opened.root();
  return {.device = read_device(*index.device()),
          .ending = read_ending(*index.ending()),
          .totals = read_totals(*index.totals()),
          .event_chunks = read_vector<EventChunk>(index.event_chunks()),
          .call_chunks = read_vector<uint64_t>(index.call_chunks()),
          .pages = read_vector<PageEntry>(index.pages()),
          .checkpoints = read_vector<CheckpointEntry>(index.checkpoints())};
}

Bytes encode(std::span<const Call> calls) {
  std::unordered_map<std::string_view, uint32_t> positions;
  std::vector<std::string> names;
  std::vector<fb::Call> stored;
  std::vector<uint64_t> arguments;
  for (const Call& call : calls) {
    const auto [name, is_new] = positions.try_emplace(call.name, names.size());
    if (is_new) names.push_back(call.name);
    stored.emplace_back(call.time_ns, name->second, call.thread, call.result, call.arguments.size());
    arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
  }
  Builder builder;
  return finish(builder,
                fb::CreateCalls(builder, builder.CreateVectorOfStrings(names),
                                builder.CreateVectorOfStructs(stored), builder.CreateVector(arguments)));
}

void decode_calls(ByteView table, const std::function<void(const Call&)>& visit) {
  const Opened<fb::Calls> opened(table);
  const auto& calls = opened.root();
  const std::vector<uint64_t> all_arguments = read_vector<uint64_t>(calls.arguments());
  std::span<const uint64_t> arguments = all_arguments;
  for (const fb::Call& call : read_vector<fb::Call>(calls.calls())) {
    if (call.name() >= calls.names()->size() || call.argument_count() > arguments.size()) {
      fail("a call points outside its table");
    }
    const auto own = arguments.first(call.argument_count());
    arguments = arguments.subspan(own.size());
    visit({read(calls.names()->Get(call.name())),
           call.thread(),
           call.time_ns(),
           call.result(),
           {own.begin(), own.end()}});
  }
}

}  // namespace lockstep::trace
