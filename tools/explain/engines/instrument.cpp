#include "tools/explain/engines/instrument.h"

#include <set>

#include "module/ptx/slices.h"
#include "tools/explain/engines/latitude.h"

namespace lockstep::explainer {
namespace {

constexpr std::string_view declarations =
    "\n.reg .b64 %lockstep_slot, %lockstep_at, %lockstep_end, %lockstep_wide;\n.reg .b32 "
    "%lockstep_word;\n.reg .pred %lockstep_done;\n";
// Registers end at a function's edge, so the place of the next record crosses it in the slot's header.
constexpr std::string_view save_place = "st.global.u64 [%lockstep_slot], %lockstep_at;\n";
constexpr std::string_view load_place = "ld.global.u64 %lockstep_at, [%lockstep_slot];\n";

/// A part of a vector register has no name of its own.
bool can_name(const Listing& listing, const Statement& statement, const Use& use) {
  const auto is_sibling = [&](const Use& other) { return other.name == use.name && other.reg != use.reg; };
  return use.bytes <= sizeof(uint64_t) && std::ranges::none_of(statement.results, is_sibling) &&
         listing.raw_text_of(statement).find(use.name + '.', statement.instruction->mnemonic().size()) ==
             std::string_view::npos;
}

std::string prologue(const Phase& phase, const Instrumentation& plan, bool is_kernel) {
  std::string code = "mov.u64 %lockstep_at, 0;\n";
  const auto count_in = [&](const char* name, const trace::Dim3& size) {
    for (const auto& [axis, length] :
         {std::pair('z', size.z), std::pair('y', size.y), std::pair('x', size.x)}) {
      if (length == 1) continue;
      code += fmt::format(
          "mov.b32 %lockstep_word, %{}.{};\ncvt.u64.u32 %lockstep_wide, %lockstep_word;\n"
          "mad.lo.u64 %lockstep_at, %lockstep_at, {}, %lockstep_wide;\n",
          name, axis, length);
    }
  };
  count_in("ctaid", phase.grid);
  if (is_kernel && !plan.runs_other_blocks) {
    const uint64_t first = phase.block_of(plan.scope.first);
    code += fmt::format(
        "sub.u64 %lockstep_wide, %lockstep_at, {};\nsetp.gt.u64 %lockstep_done, %lockstep_wide, "
        "{};\n@%lockstep_done ret;\n",
        first, phase.block_of(plan.scope.end() - 1) - first);
  }
  count_in("tid", phase.block);
  code += fmt::format(
      "sub.u64 %lockstep_at, %lockstep_at, {};\nmin.u64 %lockstep_at, %lockstep_at, {};\nmov.u64 "
      "%lockstep_slot, {};\n"
      "mad.lo.u64 %lockstep_slot, %lockstep_at, {}, %lockstep_slot;\nadd.u64 %lockstep_end, %lockstep_slot, "
      "{};\n",
      plan.scope.first, plan.scope.count, log_address_mark, plan.slot_bytes(), plan.capacity);
  return code.append(is_kernel ? "mov.u64 %lockstep_at, %lockstep_slot;\n" : load_place);
}

/// No store has a guard, since that would change what NVIDIA's assembler fuses.
std::string record_of(const Statement& statement, uint32_t index) {
  const RecordLayout layout = record_layout(statement);
  std::string code =
      fmt::format("mov.b32 %lockstep_word, {};\nst.global.b32 [%lockstep_at+{}], %lockstep_word;\n",
                  index + 1, Instrumentation::header_bytes);
  for (size_t nth = 0; nth < statement.results.size(); ++nth) {
    const Use& use = statement.results[nth];
    if (use.is_predicate) code += fmt::format("selp.b32 %lockstep_word, 1, 0, {};\n", use.name);
    code += fmt::format("st.global.b{} [%lockstep_at+{}], {};\n", use.is_predicate ? 32 : 8 * use.bytes,
                        Instrumentation::header_bytes + layout.offsets[nth],
                        use.is_predicate ? "%lockstep_word" : use.name);
  }
  return code +
         fmt::format(
             "add.u64 %lockstep_at, %lockstep_at, {};\nmin.u64 %lockstep_at, %lockstep_at, %lockstep_end;\n",
             layout.size);
}

/// Copies a text, and adds whole lines at ascending offsets.
class Splicer {
 public:
  explicit Splicer(std::string_view text) : text_(text) {}

  void add(size_t offset, std::string_view code) {
    const size_t last = text_.find_last_not_of(" \t", offset - 1);
    const bool starts_line = text_[last] == '\n';
    const size_t at = std::max(starts_line ? last + 1 : offset, copied_);
    result_.append(text_.substr(copied_, at - copied_)).append(starts_line ? "" : "\n").append(code);
    copied_ = at;
  }

  std::string finish() { return std::move(result_.append(text_.substr(copied_))); }

 private:
  std::string_view text_;
  std::string result_;
  size_t copied_ = 0;
};

}  // namespace

RecordLayout record_layout(const Statement& statement) {
  RecordLayout layout{.size = sizeof(uint32_t)};
  for (const Use& use : statement.results) {
    const uint32_t bytes = use.is_predicate ? sizeof(uint32_t) : use.bytes;
    layout.size = layout.offsets.emplace_back(round_up(layout.size, bytes)) + bytes;
  }
  layout.size = round_up(layout.size, sizeof(uint64_t));
  return layout;
}

std::vector<bool> loggable_statements(const Listing& listing) {
  std::vector<bool> loggable;
  for (const Statement& statement : listing.statements()) {
    // The results of wgmma are not there until a later instruction has waited for them.
    loggable.push_back(!statement.results.empty() && !statement.is("wgmma") &&
                       record_layout(statement).size <= Instrumentation::largest_record &&
                       std::ranges::all_of(statement.results, [&](const Use& use) {
                         return can_name(listing, statement, use);
                       }));
  }
  return loggable;
}

bool spare_fusable_products(const Listing& listing, std::vector<bool>& is_logged) {
  const std::vector<Statement>& statements = listing.statements();
  std::set<std::pair<const ptx::Function*, uint32_t>> terms;
  bool has_any = false;
  for (size_t nth = statements.size(); nth-- != 0;) {
    const Statement& statement = statements[nth];
    const bool is_term =
        statement.results.size() == 1 && terms.contains({statement.function, statement.results[0].reg});
    const bool passes_on = is_term && statement.is_one_of({"mov", "neg"});
    const bool is_product = is_term && may_be_fused(statement) && !statement.is_one_of({"add", "sub"});
    if (passes_on || (may_be_fused(statement) && statement.is_one_of({"add", "sub"}))) {
      for (const Use& use : statement.inputs) terms.emplace(statement.function, use.reg);
    }
    if (passes_on || is_product) is_logged[nth] = false;
    has_any |= is_product;
  }
  return has_any;
}

std::string instrument(const Listing& listing, const Phase& phase, const Instrumentation& plan) {
  Splicer splicer(listing.text());
  for (const Listing::Body& body : listing.bodies()) {
    const ptx::Function& function = *body.function;
    const auto bounds_block = [](const ptx::Directive& directive) {
      return directive.name.ends_with("ntid");
    };
    // Logging takes registers, and the block must still fit.
    if (function.is_kernel && std::ranges::none_of(function.directives, bounds_block))
      splicer.add(body.opening - 1,
                  fmt::format(".maxntid {}, {}, {}\n", phase.block.x, phase.block.y, phase.block.z));
    splicer.add(body.opening, declarations);
    splicer.add(body.entry, prologue(phase, plan, function.is_kernel));
    for (uint32_t index = body.first; index < body.first + function.body.size(); ++index) {
      const Statement& statement = listing.statements()[index];
      if (plan.stops_when_full && (statement.is_control || statement.has_address) &&
          !statement.has("param") && !statement.is("call")) {
        splicer.add(
            statement.start,
            fmt::format("setp.ge.u64 %lockstep_done, %lockstep_at, %lockstep_end;\n@%lockstep_done {};\n",
                        function.is_kernel ? "ret" : "exit"));
      }
      if (statement.is("call") || (statement.is("ret") && !function.is_kernel))
        splicer.add(statement.start, save_place);
      if (statement.is("call")) splicer.add(statement.next, load_place);
      if (plan.is_logged[index]) splicer.add(statement.next, record_of(statement, index));
      const bool is_last = index + 1 == body.first + function.body.size();
      if (is_last && !function.is_kernel && !statement.is_control) splicer.add(statement.next, save_place);
    }
  }
  const std::string text = splicer.finish();
  return listing.is_port()
             ? text
             : ptx::only_reachable(text, [&](std::string_view name) { return name == phase.kernel; });
}

}  // namespace lockstep::explainer
