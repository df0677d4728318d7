#include "engine/compiler/outline.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"

namespace lockstep::engine::compiler {
namespace {

using Kind = Declaration::Kind;

constexpr std::string_view device_marks = "__device__ __global__ __constant__ __shared__ __managed__";
constexpr std::string_view attributes =
    "__attribute__ __launch_bounds__ __align__ __declspec alignas decltype noexcept requires throw";
constexpr std::string_view class_keys = "struct class union";
/// A changeable variable has none of these.
constexpr std::string_view compile_time_words =
    "const constexpr typedef using namespace template struct class union enum";
constexpr std::string_view statement_words = "if for while switch do else return case";

int depth_change(const Token& token) {
  return token.is_one_of("( [ {") ? 1 : token.is_one_of(") ] }") ? -1 : 0;
}

/// Leaves out `#if 0`, and the later branches of a condition whose first one opens or closes a bracket.
std::vector<Token> without_alternatives(const Tokens& tokens) {
  struct Condition {
    size_t start;  ///< Of this branch, in `kept`.
    bool is_dropped;
    bool drops_the_rest = false;
  };
  std::vector<Condition> open;
  std::vector<Token> kept;
  auto next = tokens.code.begin();
  for (const Directive& directive : tokens.directives) {
    const auto here = tokens.code.begin() + static_cast<ptrdiff_t>(directive.position);
    kept.insert(kept.end(), std::exchange(next, here), here);
    if (is_listed(directive.name(), "if*")) {
      open.push_back({kept.size(), directive[2] == "0" && directive.tokens.size() == 3});
    } else if (is_listed(directive.name(), "else elif* endif") && !open.empty()) {
      Condition& condition = open.back();
      if (condition.is_dropped) kept.resize(condition.start);
      int depth = 0;
      for (size_t i = condition.start; i < kept.size(); ++i) depth += depth_change(kept[i]);
      const bool drops = condition.drops_the_rest || depth != 0;
      condition = {kept.size(), drops, drops};
      if (directive.name() == "endif") open.pop_back();
    }
  }
  kept.insert(kept.end(), next, tokens.code.end());
  return kept;
}

/// Finds the declarations of one file.
class Scanner {
 public:
  Scanner(size_t file, std::span<const Token> code, const Macros& macros, std::vector<Declaration>& found)
      : file_(file), code_(code), macros_(macros), found_(found), closers_(code.size()) {}

  /// False if the file is not a list of declarations.
  bool scan() {
    std::vector<size_t> open;
    for (size_t i = 0; i < code_.size(); ++i) {
      closers_[i] = i;
      if (depth_change(code_[i]) > 0) open.push_back(i);
      if (depth_change(code_[i]) >= 0) continue;
      if (open.empty()) return false;
      closers_[open.back()] = i;
      open.pop_back();
    }
    if (open.empty()) scan_scope(0, code_.size(), false, 0);
    return open.empty() && is_understood_;
  }

 private:
  /// What is known of a declaration while it is read.
  struct Reading {
    Declaration declaration;
    std::string_view function;  ///< The name before the last parameter list.
    bool is_enum = false;
    bool has_class_key = false;
    bool has_initializer = false;
    int angles = 0;
    size_t colon = 0;       ///< Before base classes, or a constructor's initializers.
    size_t class_body = 0;  ///< Its brace.
  };

  Token at(size_t nth) const { return nth < code_.size() ? code_[nth] : Token(); }
  std::span<const Token> between(size_t begin, size_t end) const { return code_.subspan(begin, end - begin); }

  /// The brace of the namespace or the `extern "C"` block that starts here, or 0.
  size_t opened_scope(size_t start) const {
    if (at(start) == "extern" && at(start + 1).text.starts_with('"'))
      return at(start + 2) == "{" ? start + 2 : 0;
    size_t i = at(start) == "inline" ? start + 1 : start;
    if (at(i) != "namespace") return 0;
    while (at(i).is_word() || at(i) == "::") ++i;
    return at(i) == "{" ? i : 0;
  }

  void scan_scope(size_t i, size_t end, bool is_class, uint64_t depth) {
    if (depth > limits::nesting) is_understood_ = false;
    while (i < end && is_understood_) {
      if (at(i).is_one_of("; : public protected private")) {
        ++i;
      } else if (const size_t brace = opened_scope(i)) {
        scan_scope(brace + 1, closers_[brace], false, depth + 1);
        i = closers_[brace] + 1;
      } else {
        if (at(i).is_one_of(statement_words)) is_understood_ = false;
        Reading reading{{.file = file_, .is_member = is_class}};
        i = macros_.mention(at(i), "; { }") && at(i).is_word() ? read_macro(i, reading)
                                                               : read(i, end, reading);
        found_.push_back(std::move(reading.declaration));
        if (reading.class_body != 0)
          scan_scope(reading.class_body + 1, closers_[reading.class_body], true, depth + 1);
      }
    }
  }

  /// Both of these return where the next declaration starts.
  size_t read_macro(size_t start, Reading& reading) {
    size_t end = at(start + 1) == "(" ? closers_[start + 1] + 1 : start + 1;
    if (at(end) == "{") end = closers_[end] + 1;
    Declaration& declaration = reading.declaration;
    declaration.tokens = between(start, end);
    mark(declaration, declaration.tokens);
    const bool opens_or_closes = macros_.mention(at(start), "{") != macros_.mention(at(start), "}");
    // The statements of a kernel that a macro opens would look like declarations.
    if (opens_or_closes && declaration.is_device) is_understood_ = false;
    if (!opens_or_closes && !macros_.mention(declaration.tokens, "constexpr typedef using struct class enum"))
      declaration.kind = Kind::macro;
    return end;
  }

  size_t read(size_t start, size_t end, Reading& reading) {
    Declaration& declaration = reading.declaration;
    size_t i = start;
    for (; i < end && at(i) != ";"; i = closers_[i] + 1) {
      if (at(i) == "{" && opens_function(i, reading)) {
        declaration.body = between(i, closers_[i] + 1);
        declaration.definition = between(reading.colon != 0 ? reading.colon : i, closers_[i] + 1);
        i = closers_[i];
        break;
      }
      if (!reading.has_initializer) i = read_token(i, reading);
    }
    declaration.tokens = between(start, std::min(i + 1, end));
    classify(reading);
    return i + 1;
  }

  bool opens_function(size_t brace, const Reading& reading) const {
    if (reading.function.empty() || reading.has_initializer) return false;
    const Token before = at(brace - 1);
    if (reading.colon != 0 && (before.is_word() || before == ">")) return false;
    return !reading.has_class_key || before.is_one_of(") const noexcept override");
  }

  /// Returns the last token that it has dealt with, or the bracket that opens those.
  size_t read_token(size_t i, Reading& reading) {
    const Token token = at(i);
    std::vector<std::string_view>& names = reading.declaration.names;
    if (token == "operator") {
      reading.function = token.text;
      i += at(i + 1) == "(" ? 3 : 1;
      while (i < code_.size() && !at(i).is_one_of("( ; { }")) ++i;
      return at(i) == "(" ? i : i - 1;
    }
    if (token == "<") ++reading.angles;
    if (token == ">" && reading.angles > 0) --reading.angles;
    if (reading.angles > 0) return i;

    if (token == "enum") reading.is_enum = true;
    if (token == "=") reading.has_initializer = true;
    if (token == ":" && reading.colon == 0) reading.colon = i;
    if (token.is_one_of(class_keys) || token == "enum") reading.has_class_key = true;
    if (token == "{" && reading.has_class_key && reading.class_body == 0) {
      reading.function = {};
      reading.colon = 0;
      reading.class_body = i;
    }
    if (token == "(" && at(i + 1).is_one_of("* &") && at(i + 2).is_word()) {
      names.push_back(at(i + 2).text);  // A pointer to a function, whose parameters come next.
    } else if (token.is_word() && reading.colon == 0 && !token.is_one_of(attributes) &&
               !token.is_one_of(compile_time_words)) {
      const Token next = at(after_arguments(i + 1));
      if (next == "(" && !at(after_arguments(i + 1) + 1).is_one_of("* &")) reading.function = token.text;
      if (next.is_one_of("{ : ; , = [ final __attribute__")) names.push_back(token.text);
    }
    return i;
  }

  /// Passes over a template's arguments, if they start here.
  size_t after_arguments(size_t i) const {
    for (int angles = 0; i < code_.size() && (angles > 0 || at(i) == "<") && at(i) != ";";
         i = closers_[i] + 1)
      angles += at(i) == "<" ? 1 : at(i) == ">" ? -1 : 0;
    return i;
  }

  void mark(Declaration& declaration, std::span<const Token> head) const {
    const bool has_attribute = macros_.mention(head, "__attribute__");
    declaration.is_kernel = macros_.mention(head, has_attribute ? "__global__ global" : "__global__");
    declaration.is_device = declaration.is_kernel || macros_.mention(head, device_marks) ||
                            (has_attribute && macros_.mention(head, "device constant shared"));
  }

  void classify(Reading& reading) const {
    Declaration& declaration = reading.declaration;
    const std::span<const Token> head =
        declaration.tokens.first(declaration.tokens.size() - declaration.definition.size());
    mark(declaration, head);
    // Without a body, a macro with arguments may as well declare a field.
    const bool is_function =
        !declaration.body.empty() || (!reading.function.empty() && !macros_.has({reading.function}) &&
                                      (!reading.has_initializer || declaration.is_member));
    if (declaration.tokens.front() == "static_assert") {
      declaration.kind = Kind::assertion;
    } else if (is_function) {
      declaration.names = {reading.function};
      if (!macros_.mention(head, "constexpr consteval typedef using")) declaration.kind = Kind::function;
    } else if (!declaration.is_member && !macros_.mention(head, compile_time_words)) {
      declaration.kind = Kind::variable;
    }
    if (reading.class_body != 0 && reading.is_enum) {
      for (const Token& token : between(reading.class_body, closers_[reading.class_body])) {
        if (token.is_word()) declaration.names.push_back(token.text);
      }
      reading.class_body = 0;
    }
  }

  size_t file_;
  std::span<const Token> code_;
  const Macros& macros_;
  std::vector<Declaration>& found_;
  std::vector<size_t> closers_;  ///< For an opening bracket its partner, and for any other token itself.
  bool is_understood_ = true;
};

bool holds(const Declaration& declaration, const Inclusion& inclusion) {
  return declaration.tokens.front().text.data() < inclusion.text.data() &&
         inclusion.text.data() < declaration.tokens.back().text.data();
}

void doubt(const SourceFiles& files, size_t file, std::vector<bool>& is_doubtful) {
  for (std::vector<size_t> left{file}; !left.empty();) {
    const size_t next = left.back();
    left.pop_back();
    if (is_doubtful[next]) continue;
    is_doubtful[next] = true;
    for (const Inclusion& inclusion : files[next].inclusions) {
      if (inclusion.file) left.push_back(*inclusion.file);
    }
  }
}

}  // namespace

Outline::Outline(const SourceFiles& files) : macros_(files) {
  // An unseen header may define the macro that marks a function as device code.
  std::vector<bool> is_doubtful(files.size(), !files.is_complete());
  for (size_t file = 0; file < files.size(); ++file) {
    const size_t first = declarations_.size();
    if (!Scanner(file, code_.emplace_back(without_alternatives(files[file].tokens)), macros_, declarations_)
             .scan())
      doubt(files, file, is_doubtful);
    for (const Inclusion& inclusion : files[file].inclusions) {
      const auto is_around = [&](const Declaration& declaration) { return holds(declaration, inclusion); };
      if (inclusion.file && std::ranges::any_of(std::span(declarations_).subspan(first), is_around))
        doubt(files, *inclusion.file, is_doubtful);
    }
  }
  std::erase_if(declarations_, [&](const Declaration& declaration) {
    return is_doubtful[declaration.file] && !declaration.is_kernel;
  });
  mark_host_code(is_doubtful);
}

void Outline::mark_host_code(const std::vector<bool>& is_doubtful) {
  std::map<const Token*, size_t> host_members;  // The size of each, by its start.
  std::multimap<std::string_view, Declaration*> by_name;
  std::vector<std::span<const Token>> left;
  for (Declaration& declaration : declarations_) {
    const bool is_function = declaration.kind == Kind::function;
    // A template or a constant that a macro makes has no name to tell it by.
    const bool is_nameless = declaration.kind == Kind::compile_time && declaration.names.empty();
    declaration.is_host = !declaration.is_device && !is_nameless && (is_function || !declaration.is_member);
    if (declaration.is_member) {
      if (declaration.is_host) host_members[declaration.tokens.data()] = declaration.tokens.size();
    } else if (!declaration.is_host) {
      left.push_back(declaration.tokens);
    } else if (declaration.kind == Kind::compile_time) {
      for (const std::string_view name : declaration.names) by_name.emplace(name, &declaration);
    }
  }
  for (size_t file = 0; file < code_.size(); ++file) {
    if (is_doubtful[file]) left.emplace_back(code_[file]);
  }

  const auto need = [&](std::string_view name) {
    for (auto entry = by_name.find(name); entry != by_name.end(); entry = by_name.find(name)) {
      if (std::exchange(entry->second->is_host, false)) left.push_back(entry->second->tokens);
      by_name.erase(entry);
    }
  };
  need("operator");
  while (!left.empty()) {
    const std::span<const Token> tokens = left.back();
    left.pop_back();
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (const auto member = host_members.find(&tokens[i]); member != host_members.end()) {
        i += member->second - 1;
        continue;
      }
      need(tokens[i].text);
      for (const std::string_view name : macros_.reach(tokens[i].text)) need(name);
    }
  }
}

std::set<std::string> declared_kernels(const Source& source) {
  const SourceFiles files(source, read_flags(source));
  const Macros macros(files);
  std::set<std::string> names;
  for (size_t file = 0; file < files.size(); ++file) {
    // Brackets are not matched across declarations, since the file may be broken.
    const std::vector<Token> code = without_alternatives(files[file].tokens);
    bool is_looking = false;
    for (size_t i = 0, depth = 0; i + 1 < code.size(); ++i) {
      const Token& token = code[i];
      if (macros.mention(token, "__global__")) {
        is_looking = true;
        depth = 0;
      } else if (token.is_one_of("; {")) {
        is_looking = false;
      } else if (is_looking && depth == 0 && token.is_word() && code[i + 1].is_one_of("( <") &&
                 !token.is_one_of(attributes) && !token.is_one_of("template enable_if*") &&
                 !macros.has(token)) {
        names.emplace(token.text);
        is_looking = false;
      }
      depth += depth_change(token);
    }
  }
  return names;
}

}  // namespace lockstep::engine::compiler
