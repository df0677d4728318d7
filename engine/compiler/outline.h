#pragma once

// The declarations of a source, found by their brackets and keywords, and which of them are host code.
//
// Host code is what no kernel can depend on: a function or a changeable variable without a mark such as
// __device__, and a type or a constant whose name device code never reaches. What is in doubt is not host
// code. That goes for all of a file whose brackets do not match, or that is included inside a declaration.

#include <span>
#include <vector>

#include "engine/compiler/macros.h"

namespace lockstep::engine::compiler {

struct Declaration {
  enum class Kind : uint8_t {
    function,
    variable,      ///< A changeable one.
    macro,         ///< The use of one that stands for functions and variables.
    assertion,     ///< A static_assert.
    compile_time,  ///< Types, constants, constexpr functions, and all else.
  };

  size_t file = 0;
  std::span<const Token> tokens;
  /// Of a function that is defined: from its constructor's colon, and from its brace.
  std::span<const Token> definition;
  std::span<const Token> body;
  std::vector<std::string_view> names;
  Kind kind = Kind::compile_time;
  bool is_member = false;
  bool is_device = false;
  bool is_kernel = false;
  bool is_host = false;

  bool covers(size_t in_file, uint32_t line) const {
    return file == in_file && tokens.front().line <= line && line <= tokens.back().line;
  }
};

class Outline {
 public:
  explicit Outline(const SourceFiles& files);

  /// Those at a namespace's level, each class followed by its members.
  const std::vector<Declaration>& declarations() const { return declarations_; }

 private:
  void mark_host_code(const std::vector<bool>& is_doubtful);

  Macros macros_;
  std::deque<std::vector<Token>> code_;  ///< Of each file, without the branches that upset its brackets.
  std::vector<Declaration> declarations_;
};

}  // namespace lockstep::engine::compiler
