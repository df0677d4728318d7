#pragma once

// A HIP kernel's declaration that has the recorded layout.

#include "tools/port/naming.h"
#include "tools/port/survey.h"

namespace lockstep::tools {

/// A parameter, or a member of a struct.
struct Member {
  std::string text;           ///< As in "float* out0".
  std::vector<Field> fields;  ///< What it holds.
};

struct Struct {
  std::string name;
  uint32_t alignment = 0;       ///< 0 where its members give it the right one.
  std::vector<Member> members;  ///< None if it is only pointed to.
};

struct Declaration {
  std::vector<Struct> structs;
  std::vector<std::string> scopes;
  std::string opening;  ///< `extern "C" `, the head of a template, or nothing.
  std::string name;
  std::vector<Member> parameters;
  std::string instantiation;  ///< Of a template: the line that follows it.
  bool is_renamed = false;    ///< Only ports.toml pairs it with the recorded kernel.
};

/// The recorded C++ signature where HIP can spell it, and else an extern "C" one. Throws an Error if no C++
/// declaration has that layout.
Declaration declare(const KernelSurvey& seen, const PortName& name);

/// What the kernel stores through that word, if its signature or its PTX tells.
std::optional<image::Element> stored_element(const KernelSurvey& seen, uint32_t offset);

}  // namespace lockstep::tools
