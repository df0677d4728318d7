#pragma once

#include "replay/memory/parameters.h"
#include "replay/module_facts.h"
#include "tools/dump/fields.h"
#include "trace/shapes.h"

namespace lockstep::tools {

/// A word of a launch's parameters that names a live resource.
struct Pointer : replay::Reference {
  Field::Kind kind = Field::Kind::address;
  std::optional<trace::Plane> plane;
};

/// A field as one launch gives it.
struct Argument {
  Field field;
  std::optional<Pointer> pointer;
  std::string text;  ///< Its value, or what it points to.
};

/// Says what launches pass. Keep `state` just before the step that is asked about, and ask in order.
class LaunchDecoder {
 public:
  LaunchDecoder(const trace::Reader& reader, const trace::State& state)
      : state_(state), facts_(reader, state), shapes_(reader) {}

  std::vector<Argument> decode(const trace::Launch& launch, uint64_t step);

  /// By offset.
  std::map<uint32_t, Pointer> pointers(const trace::Launch& launch, uint64_t step);
  /// As in "buffer 13 + 256 (of 4096 bytes)" or "texture of array 5 (256x144 rgba16f)".
  std::string describe(const Pointer& pointer) const;
  const ParameterTypes& types(const trace::Kernel& kernel);
  /// Both null without PTX.
  std::pair<const module::ptx::Module*, const module::ptx::Function*> code(const trace::Kernel& kernel);
  replay::ModuleFacts& facts() { return facts_; }

 private:
  const trace::State& state_;
  replay::ModuleFacts facts_;
  trace::Shapes shapes_;
  std::map<trace::KernelId, ParameterTypes> types_;
};

}  // namespace lockstep::tools
