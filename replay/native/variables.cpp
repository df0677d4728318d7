#include "replay/native/variables.h"

#include <algorithm>
#include <array>

#include "engine/alias_group.h"
#include "replay/native/pairing/names.h"

namespace lockstep::replay {
namespace {

/// Compilers number their strings and tables, so the same name in two modules need not mean the same.
bool is_compilers_own(const std::string& name) {
  constexpr std::array prefixes{"$",          "_$_",          ".",
                                "__unnamed_", "__const_$_",   "__const.",
                                "__func__",   "__FUNCTION__", "__PRETTY_FUNCTION__"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// Addresses are left out, since the PTX does not give their values.
bool has_initial_value(const module::ptx::Variable& declared, ByteView contents) {
  if (declared.size != contents.size()) return false;
  Bytes initial = declared.initial;
  initial.resize(contents.size());
  for (const module::ptx::AddressSlot& slot : declared.addresses)
    std::copy_n(&contents[slot.offset], slot.size, &initial[slot.offset]);
  return std::ranges::equal(initial, contents);
}

}  // namespace

const module::ptx::Variable* VariableHistory::declaration_of(const trace::Resource& variable) {
  const auto [entry, is_new] = declarations_.try_emplace(variable.module);
  if (is_new) {
    const Bytes image = replica_.reader.read_blob(replica_.state.modules().at(variable.module).image);
    try {
      for (module::ptx::Variable& declared :
           module::ptx::parse(readable_ptx(image, replica_.reader.device())).variables)
        entry->second[declared.name] = declared;
    } catch (const Error&) {
      return nullptr;  // An engine may run what we cannot parse.
    }
  }
  const auto found = entry->second.find(variable.name);
  return found == entry->second.end() ? nullptr : &found->second;
}

std::map<trace::ResourceId, uint64_t> find_first_writes(const trace::Reader& reader, uint64_t last_step) {
  std::map<trace::ResourceId, uint64_t> first_writes;
  std::set<trace::ResourceId> variables;
  std::set<trace::ResourceId> fresh;  // Their initial values are yet to come.
  uint64_t last = 0;
  const auto note = [&](trace::ResourceId id) {
    if (variables.contains(id) && !fresh.contains(id)) first_writes.try_emplace(id, last + 1);
  };
  reader.for_each_event([&](const trace::Event& event) {
    if (const auto* resource = std::get_if<trace::Resource>(&event)) {
      if (resource->kind == trace::ResourceKind::variable)
        fresh.insert(*variables.insert(resource->id).first);
    } else if (const auto* contents = std::get_if<trace::Contents>(&event)) {
      for (const trace::PageChange& change : contents->pages) note(change.resource);
      fresh.clear();
    } else if (const auto* step = std::get_if<trace::Step>(&event)) {
      fresh.clear();
      last = step->number;
      for (const trace::PageChange& change : step->changes) note(change.resource);
      // These may write the values that it has, which is no change.
      if (const auto* copy = std::get_if<trace::Copy>(&step->operation)) note(copy->to.resource);
      if (const auto* fill = std::get_if<trace::Fill>(&step->operation)) note(fill->to.resource);
    }
    return last < last_step;
  });
  return first_writes;
}

VariableNames::VariableNames(const std::vector<std::string>& own) : own_(own.begin(), own.end()) {
  std::erase_if(own_, is_compilers_own);
  for (const std::string& name : own_) by_comparable_.emplace(comparable_name(name), name);
}

const std::string* VariableNames::find(const std::string& recorded) const {
  if (own_.empty()) return nullptr;
  if (const auto same = own_.find(recorded); same != own_.end()) return &*same;
  const auto alike = by_comparable_.find(comparable_name(recorded));
  return alike == by_comparable_.end() ? nullptr : &alike->second;
}

bool VariableHistory::is_unwritten(const trace::Resource& variable, ByteView contents, uint64_t step) {
  if (const module::ptx::Variable* declared = declaration_of(variable)) {
    if (!has_initial_value(*declared, contents)) return false;
  } else {
    // Only the events can tell, and these traces lack some writes.
    const trace::Header& header = replica_.reader.header();
    if (header.goldens == trace::Goldens::readbacks || !header.outline.empty() || header.frames != Range() ||
        !header.kernel.empty() || replica_.state.modules().at(variable.module).image.size == 0)
      return false;
  }
  if (!first_writes_) first_writes_ = find_first_writes(replica_.reader, last_step_);
  const auto written = first_writes_->find(variable.id);
  return written == first_writes_->end() || step < written->second;
}

bool VariableHistory::holds_addresses(const trace::Resource& variable) {
  const module::ptx::Variable* declared = declaration_of(variable);
  return declared == nullptr || !declared->addresses.empty();
}

SharedVariables::SharedVariables(const Replica& replica, VariableHistory& history, trace::ModuleId recorded,
                                 trace::ModuleId native, const std::vector<std::string>& names,
                                 trace::ResourceId highest_id)
    : replica_(replica),
      history_(history),
      recorded_(recorded),
      native_(native),
      names_(names),
      highest_id_(highest_id) {}

Bytes SharedVariables::read(trace::ResourceId id, uint64_t size) const {
  Bytes bytes(size);
  replica_.engine.read(id, 0, bytes);
  return bytes;
}

std::function<void()> SharedVariables::tie(const trace::Resource& recorded, trace::ResourceId id,
                                           uint64_t size, uint64_t step) {
  engine::Engine& engine = replica_.engine;
  const auto [entry, is_new] = initial_.try_emplace(recorded.name);
  if (is_new) entry->second = read(id, size);
  const Bytes& initial = entry->second;
  Bytes before = read(recorded.id, recorded.size);
  if (size != recorded.size) {
    if (history_.is_unwritten(recorded, before, step + 1)) return [] {};
    fail<Unsupported>("the replacement's variable {} has another size than the recorded one", recorded.name);
  }
  if (before == initial || !history_.is_unwritten(recorded, before, step)) {
    engine.write(id, 0, before);
    // The kernel may write the recorded one through a pointer as well.
    return [pair = engine::AliasGroup(engine, {{recorded.id}, {id}}, size)] { pair.merge(); };
  }
  engine.write(id, 0, initial);
  return [this, &recorded, id, &initial, before = std::move(before)] {
    const Bytes own = read(id, initial.size());
    if (own == initial) return;
    // Later launches mirror the recorded variable, so the rest of the initial value has to be judged now.
    const bool takes_all = !history_.holds_addresses(recorded);
    Bytes merged = read(recorded.id, own.size());
    for (size_t at = 0; at < own.size(); ++at) {
      if (own[at] != initial[at] || (takes_all && merged[at] == before[at])) merged[at] = own[at];
    }
    replica_.engine.write(recorded.id, 0, merged);
  };
}

void SharedVariables::around(uint64_t step, const std::function<void()>& work) {
  std::vector<trace::ResourceId> bound;
  std::vector<std::function<void()>> stores;
  const auto unbind = [&] {
    for (const trace::ResourceId id : bound) replica_.engine.destroy_resource(id);
  };
  try {
    for (const trace::ResourceId recorded : replica_.state.variables_of(recorded_)) {
      const trace::Resource& variable = replica_.state.live(recorded).resource;
      const std::string* own = names_.find(variable.name);
      if (own == nullptr) continue;
      const auto id = static_cast<trace::ResourceId>(highest_id_ - bound.size());
      const uint64_t size = replica_.engine.bind_variable(id, native_, *own).size;
      bound.push_back(id);
      stores.push_back(tie(variable, id, size, step));
    }
    work();
    for (const std::function<void()>& store_results : stores) store_results();
  } catch (const Unsupported&) {
    unbind();
    throw;
  }
  unbind();
}

}  // namespace lockstep::replay
