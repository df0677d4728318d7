#include "engine/cpu/cpu_engine.h"

#include <algorithm>

#include "engine/cpu/launcher.h"
#include "engine/cpu/observe/hooks.h"
#include "engine/cpu/perturb/journal.h"
#include "engine/cpu/perturb/observations.h"

namespace lockstep::engine::cpu {
namespace {

template <class Map>
auto& find_in(Map& map, uint32_t id, const char* kind) {
  const auto found = map.find(id);
  if (found == map.end()) fail("the cpu engine has no {} {}", kind, id);
  return found->second;
}

template <class Body>
void for_each_row(const trace::Extent& extent, Body body) {
  if (extent.width == 0 || extent.height == 0) return;
  for (uint64_t z = 0; z < extent.depth; ++z) {
    for (uint64_t y = 0; y < extent.height; ++y) body(y, z);
  }
}

uint64_t row_offset(const trace::Place& place, uint64_t y, uint64_t z) {
  return place.offset + y * place.row_pitch + z * place.slice_pitch;
}

void require_same_layout(const ptx::Function* function, const trace::Kernel& kernel) {
  const auto as_recorded = [](const ptx::Variable& parameter) {
    return trace::Parameter{parameter.offset, static_cast<uint32_t>(parameter.size)};
  };
  if (function != nullptr && !std::ranges::equal(function->parameters, kernel.parameters, {}, as_recorded)) {
    fail<Unsupported>("the parameters of {} are not laid out as the recorded ones", kernel.name);
  }
}

class CpuEngine final : public Engine, public Perturbable, public Observable {
 public:
  CpuEngine(const Settings& settings, const Options& options)
      : options_(options),
        time_limit_(settings.time_limit),
        addresses_(settings.relocate, options.place != nullptr),
        textures_(settings.relocate),
        launcher_(settings.seed, options.cores != 0 ? options.cores : core_count()) {}

  Description describe() const override {
    return {"Lockstep CPU", fmt::format("sm_{}", architecture), "PTX interpreter"};
  }

  uint64_t reserve(const AddressRange& range) override {
    return addresses_.reserve({placed(range.start), range.size});
  }
  void release(uint64_t address) override { addresses_.release(address); }

  void create_buffer(trace::ResourceId id, uint64_t address, uint64_t size) override {
    check_unused(id);
    if (!addresses_.is_reserved({address, size}))
      fail("a buffer at {:#x} lies in no reserved range", address);
    auto storage = std::make_shared<Storage>(size);
    addresses_.map(address, *storage, true);
    add(id, {std::move(storage), address});
  }

  void create_array(trace::ResourceId id, const trace::ArrayShape& shape) override {
    check_unused(id);
    if (!to_cuda_format(shape.format) || shape.width == 0 ||
        shape.rows() * shape.slices() > UINT64_MAX / shape.row_bytes()) {
      fail<Unsupported>("the cpu engine cannot make an array of {} x {} x {} texels of that format",
                        shape.width, shape.height, shape.depth);
    }
    add(id, {std::make_shared<Storage>(shape.bytes()), std::nullopt, shape});
  }

  void create_level(trace::ResourceId id, const trace::ArrayShape& shape, trace::Level level) override {
    create_array(id, shape);
    resources_[id].level = level;
  }

  AddressRange bind_variable(trace::ResourceId id, trace::ModuleId module, const std::string& name) override {
    check_unused(id);
    auto& [loaded, programs] = find_in(modules_, module, "module");
    if (options_.place_variable) {
      programs.clear();
      loaded->move_variable(name, options_.place_variable());
    }
    const auto& [address, storage] = loaded->variable(name);
    if (storage->is_resource()) fail<Unsupported>("the variable {} is a resource already", name);
    add(id, {storage});
    if (journal_.is_open()) {
      save_before_writes(*storage);
      bound_in_attempt_.insert(id);
      if (observations_.observer != nullptr) observations_.observer->bind_variable(id, name);
    }
    return {address, storage->size()};
  }

  void destroy_resource(trace::ResourceId id) override {
    const Resource& resource = find_in(resources_, id, "resource");
    if (resource.buffer_address) addresses_.unmap(*resource.buffer_address);
    textures_.detach(*resource.storage);
    resource.storage->report_to(nullptr, 0);
    resources_.erase(id);
  }

  void load_module(trace::ModuleId id, ByteView image) override {
    modules_[id] = {std::make_unique<LoadedModule>(image, addresses_)};
  }

  void unload_module(trace::ModuleId id) override { modules_.erase(id); }

  bool move_function(trace::ModuleId module, uint64_t from, uint64_t to) override {
    auto& [loaded, programs] = find_in(modules_, module, "module");
    programs.clear();
    return loaded->move_function(from, to);
  }

  uint64_t create_object(const trace::Object& object) override {
    const uint32_t levels =
        object.mipmapped ? find_in(resources_, object.resource, "resource").level.count : 1;
    if (levels == 0 || levels > 32) fail("a mipmap has {} levels", levels);
    std::vector<TexelSource> sources;
    for (uint32_t level = 0; level < levels; ++level) {
      const Resource& resource = find_in(resources_, object.resource + level, "resource");
      sources.push_back({resource.storage.get(), resource.shape});
    }
    return textures_.add(placed(object.handle), Texture(object, sources));
  }

  void destroy_object(uint64_t handle) override { textures_.remove(handle); }

  /// Stacks grow as they must, and the heap always has 1 GiB.
  void set_limits(const trace::Limits&) override {}

  bool prepare(const trace::Kernel& kernel) override {
    program_of(kernel);
    return false;
  }

  void launch(const trace::Kernel& kernel, const trace::Launch& launch) override {
    const Program& program = program_of(kernel);
    if (journal_.is_open()) {
      for (const LoadedModule::Variable& variable : modules_.at(kernel.module).loaded->variables()) {
        if (variable.storage) save_before_writes(*variable.storage);
      }
      used_atomics_ = used_atomics_ || program.blocks_communicate;
    }
    Budget budget(time_limit_ + conditions_.extra_time, options_.stack_bytes);
    heap_.begin_launch();
    observations_.races().begin_launch();
    if (observations_.observer != nullptr) observations_.observer->begin_launch(kernel, launch);
    launcher_.run(
        {program, launch, addresses_, textures_, budget, conditions_, observations_, heap_, options_.print});
    if (heap_.outlives_launch() && !options_.lasting_heap)
      fail<Unsupported>("kernel {} keeps memory from malloc, which no trace holds", kernel.name);
    last_launch_ = {.seconds = std::chrono::duration<double>(budget.elapsed()).count()};
    last_launch_.approximations.assign(program.approximations.begin(), program.approximations.end());
  }

  LaunchReport last_launch() const override { return last_launch_; }

  Outcome attempt(const Conditions& conditions, const std::function<void()>& work) override {
    for (const auto& [id, page] : written_.pending()) storage(id).unmark(page);
    journal_.open();
    conditions_ = conditions;
    std::string fault;
    try {
      work();
    } catch (const Fault& error) {
      fault = error.what();
    } catch (...) {
      end_attempt({});
      throw;
    }
    return end_attempt(std::move(fault));
  }

  Outcome observe(Observer& observer, Observer::Detail detail, const Conditions& conditions,
                  const std::function<void()>& work) override {
    Conditions observed = conditions;
    observed.flags |= observing::accesses;
    if (detail != Observer::Detail::accesses) observed.flags |= observing::instructions;
    if (detail == Observer::Detail::unfused) observed.flags |= observing::unfused;
    observations_.observer = &observer;
    return attempt(observed, work);
  }

  void adopt(const Outcome& outcome) override {
    for (const auto& [page, bytes] : outcome.changes) {
      auto& memory = *static_cast<Storage*>(page.memory);
      std::ranges::copy(bytes, memory.write(page.index * trace::page_size, bytes.size()).begin());
    }
  }

  void copy(const trace::Copy& copy, MutableByteView host) override {
    const trace::Extent& extent = copy.extent;
    for_each_row(extent, [&](uint64_t y, uint64_t z) {
      const auto host_row = [&] {
        const uint64_t offset = (z * extent.height + y) * extent.width;
        if (!fits(offset, extent.width, host.size()))
          fail("a copy is larger than its {} host bytes", host.size());
        return host.subspan(offset, extent.width);
      };
      const ByteView from = copy.from.on_host()
                                ? host_row()
                                : storage(copy.from.resource).read(row_offset(copy.from, y, z), extent.width);
      const MutableByteView to =
          copy.to.on_host() ? host_row()
                            : storage(copy.to.resource).write(row_offset(copy.to, y, z), extent.width);
      std::memmove(to.data(), from.data(), extent.width);
    });
  }

  void fill(const trace::Fill& fill) override {
    if (!std::has_single_bit(fill.value_size) || fill.value_size > 4)
      fail("a fill has values of {} bytes", fill.value_size);
    std::array<uint8_t, 256> pattern{};
    for (size_t i = 0; i < pattern.size(); ++i) pattern[i] = fill.value >> 8 * (i % fill.value_size);
    for_each_row(fill.extent, [&](uint64_t y, uint64_t z) {
      const MutableByteView row =
          storage(fill.to.resource).write(row_offset(fill.to, y, z), fill.extent.width);
      for (size_t at = 0; at < row.size(); at += pattern.size()) {
        std::copy_n(pattern.begin(), std::min(pattern.size(), row.size() - at), &row[at]);
      }
    });
  }

  void read(trace::ResourceId id, uint64_t offset, MutableByteView into) override {
    std::ranges::copy(storage(id).read(offset, into.size()), into.begin());
  }

  void write(trace::ResourceId id, uint64_t offset, ByteView bytes) override {
    std::ranges::copy(bytes, storage(id).write(offset, bytes.size()).begin());
  }

  std::vector<trace::PageChange> changed_pages() override {
    std::vector<trace::PageChange> changes;
    for (const auto& [id, page] : written_.take()) {
      if (const std::optional<Hash> hash = storage(id).take_change(page))
        changes.push_back({id, page, *hash});
    }
    return changes;
  }

 private:
  struct Resource {
    std::shared_ptr<Storage> storage;  ///< A variable's is shared with its module.
    std::optional<uint64_t> buffer_address;
    std::optional<trace::ArrayShape> shape;
    trace::Level level;
  };

  struct Module {
    std::unique_ptr<LoadedModule> loaded;
    /// By name and conditions, decoded when first needed.
    std::map<std::pair<std::string, uint32_t>, Program> programs;
  };

  const Program& program_of(const trace::Kernel& kernel) {
    auto& [loaded, programs] = find_in(modules_, kernel.module, "module");
    const std::pair key(kernel.name, conditions_.flags);
    if (const auto known = programs.find(key); known != programs.end()) return known->second;
    require_same_layout(loaded->tree().find_function(kernel.name), kernel);
    return programs.emplace(key, decode_kernel(*loaded, kernel.name, conditions_)).first->second;
  }

  uint64_t placed(uint64_t recorded) const { return options_.place ? options_.place(recorded) : recorded; }

  void add(trace::ResourceId id, Resource resource) {
    resource.storage->report_to(&written_, id);
    resource.storage->save_to(journal_);
    resources_[id] = std::move(resource);
  }

  /// For a variable. One that is no resource has marks which `written_` does not list.
  void save_before_writes(Storage& variable) {
    variable.save_to(journal_);
    for (uint32_t page = 0; page < trace::page_count(variable.size()); ++page) variable.unmark(page);
  }

  Outcome end_attempt(std::string fault) {
    for (const trace::ResourceId id : std::exchange(bound_in_attempt_, {})) {
      if (resources_.contains(id)) destroy_resource(id);
    }
    conditions_ = {};
    observations_.observer = nullptr;
    Outcome outcome{journal_.undo(), std::move(fault), std::exchange(used_atomics_, false)};
    observations_.move_to(outcome);
    outcome.used_atomics = outcome.used_atomics || outcome.atomics != 0;
    return outcome;
  }

  Storage& storage(trace::ResourceId id) { return *find_in(resources_, id, "resource").storage; }

  void check_unused(trace::ResourceId id) const {
    if (resources_.contains(id)) fail("the cpu engine already has a resource {}", id);
  }

  Options options_;
  std::chrono::milliseconds time_limit_;
  AddressSpace addresses_;
  Heap heap_;
  WrittenPages written_;
  std::map<trace::ResourceId, Resource> resources_;
  std::map<trace::ModuleId, Module> modules_;
  Textures textures_;
  Launcher launcher_;
  LaunchReport last_launch_;

  // Of the attempt that is under way.
  Conditions conditions_;
  Journal journal_;
  Observations observations_;
  std::set<trace::ResourceId> bound_in_attempt_;
  bool used_atomics_ = false;
};

}  // namespace

std::unique_ptr<Engine> create(const Settings& settings, const Options& options) {
  return std::make_unique<CpuEngine>(settings, options);
}

}  // namespace lockstep::engine::cpu
