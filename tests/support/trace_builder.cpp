#include "tests/support/trace_builder.h"

#include <algorithm>

namespace lockstep::test {

using namespace trace;

TraceBuilder::TraceBuilder(Goldens goldens, uint64_t checkpoint_spacing)
    : goldens_(goldens),
      writer_(folder_ / "test.lockstep", {.command = {"test"}, .goldens = goldens}, checkpoint_spacing) {
  writer_.set_device({.name = "Written by a test"});
}

void TraceBuilder::event(const Event& event) {
  writer_.append(event);
  writer_.flush();
}

ResourceId TraceBuilder::add(Resource resource) {
  resource.id = contents_.size() + 1;
  contents_[resource.id].resize(resource.size);
  event(resource);
  return resource.id;
}

ResourceId TraceBuilder::buffer(uint64_t address, uint64_t size) {
  return add({.size = size, .address = address});
}

ResourceId TraceBuilder::array(const ArrayShape& shape) {
  return add({.kind = ResourceKind::array, .size = shape.bytes(), .shape = shape});
}

ResourceId TraceBuilder::variable(ModuleId module, const std::string& name, uint64_t address,
                                  const Bytes& initial) {
  const ResourceId id = add({.kind = ResourceKind::variable,
                             .size = initial.size(),
                             .address = address,
                             .module = module,
                             .name = name});
  event(Contents{apply({{id, 0, initial}}, true)});
  return id;
}

ModuleId TraceBuilder::module(const std::string& image) {
  event(Module{++modules_, writer_.put_blob(as_bytes(image))});
  return modules_;
}

KernelId TraceBuilder::kernel(ModuleId module, const std::string& name, const std::vector<uint32_t>& sizes) {
  Kernel added{++kernels_, module, name, {}};
  uint32_t offset = 0;
  for (const uint32_t size : sizes) {
    offset = round_up(offset, std::min(size & -size, 8U));
    added.parameters.push_back({offset, size});
    offset += size;
  }
  event(added);
  return added.id;
}

std::vector<PageChange> TraceBuilder::apply(const std::vector<Write>& writes, bool keep_data) {
  std::map<ResourceId, Bytes> before;
  for (const Write& write : writes) {
    Bytes& contents = contents_.at(write.resource);
    before.try_emplace(write.resource, contents);
    for (size_t at = 0; at < write.bytes.size(); ++at) contents.at(write.offset + at) = write.bytes[at];
  }
  std::vector<PageChange> changes;
  for (const auto& [id, old] : before) {
    for (uint32_t index = 0; index < page_count(old.size()); ++index) {
      const ByteView page = page_of(contents_[id], index);
      if (std::ranges::equal(page, page_of(old, index))) continue;
      changes.push_back({id, index, hash_page(page)});
      if (keep_data) writer_.put_page(changes.back().hash, page);
    }
  }
  return changes;
}

void TraceBuilder::step(const Operation& operation, const std::vector<Write>& writes) {
  Step added{.number = ++steps_, .frame = frame_, .operation = operation};
  added.changes = apply(writes, goldens_ == Goldens::steps);
  if (goldens_ == Goldens::readbacks) added.changes.clear();
  event(added);
}

void TraceBuilder::gap(const std::vector<Write>& writes) {
  ++steps_;
  event(Contents{apply(writes, true)});
}

void TraceBuilder::launch(KernelId kernel, const Bytes& parameters, const std::vector<Write>& writes,
                          uint32_t threads) {
  step(Launch{.kernel = kernel, .block = {threads}, .parameters = parameters}, writes);
}

void TraceBuilder::upload(ResourceId resource, uint64_t offset, const Bytes& bytes) {
  step(Copy{.to = {resource, offset}, .extent = {bytes.size()}, .host_data = writer_.put_blob(bytes)},
       {{resource, offset, bytes}});
}

void TraceBuilder::readback(ResourceId resource, uint64_t offset, uint64_t size) {
  const Blob data = writer_.put_blob(ByteView(contents_.at(resource)).subspan(offset, size));
  step(Copy{.from = {resource, offset}, .extent = {size}, .host_data = data}, {});
}

std::filesystem::path TraceBuilder::finish(const Ending& ending) {
  writer_.finish(ending);
  return folder_ / "test.lockstep";
}

}  // namespace lockstep::test
