#pragma once

// A trace knows only the offsets and sizes of a kernel's parameters. Their types come from the mangled name,
// then from the PTX, and last from the look of the values.

#include <map>

#include "module/analysis/pointer_use.h"
#include "tools/dump/signature.h"
#include "trace/event.h"

namespace lockstep::tools {

/// A parameter, or a member of one.
struct Field {
  enum class Kind : uint8_t { number, address, texture, surface, tensor_map, zeros };

  uint32_t parameter = 0;
  uint32_t offset = 0;  ///< In the parameter block.
  uint32_t size = 0;
  Kind kind = Kind::number;
  image::Element element = image::Element::u8;  ///< Of a number.
  bool is_guess = false;                        ///< Only its values say whether the number is a float.
};

const char* to_string(Field::Kind kind);

/// As in "64", "0.5", "0.5 (0x3f000000)" for a guess, and "null".
std::string describe_value(const Field& field, ByteView block);

/// Whether the bits are those of a float of ordinary size, which as an integer would be enormous.
bool looks_like_float(uint32_t bits);

/// What is known of one kernel's parameters before any launch.
class ParameterTypes {
 public:
  /// `declared` and `use` are null without PTX.
  ParameterTypes(const trace::Kernel& kernel, const module::ptx::Function* declared,
                 const module::KernelUse* use);

  /// Fields that cover each parameter, in order. `references` are the words that name resources, by offset.
  /// `blocks` are the parameters of some launches.
  std::vector<Field> fields(const std::map<uint32_t, Field::Kind>& references,
                            std::span<const Bytes> blocks) const;

 private:
  void add(uint32_t parameter, uint64_t offset, Field field);
  void add_signature(const Signature& signature);
  void add_loads(const module::ptx::Function& declared);

  std::vector<trace::Parameter> parameters_;
  std::map<uint32_t, Field> known_;  ///< By offset. They lie within their parameters, and may overlap.
};

}  // namespace lockstep::tools
