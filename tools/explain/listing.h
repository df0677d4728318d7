#pragma once

// A kernel's instructions with what the syntax tree leaves out: their text, their source lines, and which
// registers they read and write.

#include <map>

#include "image/layout.h"
#include "module/ptx/syntax.h"

namespace lockstep::explainer {

namespace ptx = module::ptx;

/// A register, as one instruction uses it.
struct Use {
  enum class Role : uint8_t { value, address, guard };

  uint32_t reg = 0;
  std::string name;
  Role role = Role::value;
  uint32_t operand = 0;
  uint32_t position = 0;  ///< In a vector.
  uint8_t bytes = 0;
  bool is_predicate = false;
  image::Element element = image::Element::u32;

  /// Cuts a register's contents to its size.
  uint64_t cut(uint64_t bits) const {
    return bits & (is_predicate ? 1 : bytes >= 8 ? UINT64_MAX : (uint64_t{1} << 8 * bytes) - 1);
  }
};

struct Statement {
  const ptx::Function* function = nullptr;
  const ptx::Instruction* instruction = nullptr;
  // Offsets in the module's text.
  size_t start = 0;  ///< Of the guard, or else the opcode.
  size_t opcode = 0;
  size_t end = 0;   ///< After the semicolon.
  size_t next = 0;  ///< Of the token that follows.
  std::string source;
  std::vector<Use> inputs;  ///< The guard comes first.
  std::vector<Use> results;

  bool is_control = false;    ///< It may go on elsewhere than at the next statement.
  bool is_barrier = false;    ///< For a block.
  bool is_warp_wide = false;  ///< Its results depend on other lanes' inputs.
  bool is_atomic = false;
  bool has_address = false;

  bool is(std::string_view name) const { return instruction->opcode == name; }
  bool is_one_of(std::initializer_list<std::string_view> names) const;
  bool has(std::string_view modifier) const { return instruction->has(modifier); }
  /// Whether an operand is the address of a variable or function, which each engine chooses for itself.
  bool takes_an_address() const;
};

/// A kernel and the functions that it may call.
class Listing {
 public:
  struct Body {
    const ptx::Function* function = nullptr;
    size_t opening = 0;  ///< The offset after its brace.
    size_t entry = 0;    ///< That of its first label or instruction.
    uint32_t first = 0;  ///< Its first statement.
  };

  /// Throws Unsupported if the text does not parse, or lacks the kernel.
  Listing(std::string text, const std::string& kernel, bool is_port);
  Listing(const Listing&) = delete;
  Listing& operator=(const Listing&) = delete;

  const std::string& text() const { return text_; }
  const ptx::Module& module() const { return module_; }
  bool is_port() const { return is_port_; }
  /// Both are in the order of the text.
  const std::vector<Body>& bodies() const { return bodies_; }
  const std::vector<Statement>& statements() const { return statements_; }

  /// The index of a statement. Throws Unsupported unless there is one on that line.
  uint32_t find(uint32_t function, uint32_t instruction, uint32_t line) const;
  /// From the opcode on, as it is written.
  std::string_view raw_text_of(const Statement& statement) const;
  /// These two are on one line, with single spaces and no comments.
  std::string text_of(const Statement& statement) const;
  std::string guard_of(const Statement& statement) const;

 private:
  void locate_statements();

  std::string text_;
  ptx::Module module_;
  bool is_port_;
  std::vector<Body> bodies_;
  std::vector<Statement> statements_;
  std::vector<uint32_t> first_statements_;  ///< By function.
};

/// Whether a module's image is PTX text.
bool is_ptx(ByteView image);

}  // namespace lockstep::explainer
