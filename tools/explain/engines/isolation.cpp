#include "tools/explain/engines/isolation.h"

#include <set>

#include "engine/cpu/cpu_engine.h"
#include "tools/explain/engines/latitude.h"
#include "tools/explain/engines/probe.h"
#include "trace/writer.h"

namespace lockstep::explainer {
namespace {

constexpr uint64_t buffer_address = 0x7f00'0000'0000;
constexpr uint32_t field_bytes = 8;
/// Each thread's part of the buffer starts with the memory that a load or store gets.
constexpr uint32_t cell_bytes = 16;

const std::vector<std::string> command{"lockstep", "explain"};

trace::Kernel the_kernel() {
  return {1, 1, "reproduce", {{0, sizeof buffer_address}}};
}

trace::Launch the_launch(const Isolated& kernel) {
  trace::Launch launch{.kernel = 1, .block = {kernel.threads}, .parameters = Bytes(sizeof buffer_address)};
  store(launch.parameters.data(), buffer_address);
  return launch;
}

/// The operand through which a plain load, store or atomic reaches global or shared memory; null for all
/// else.
const ptx::Operand* plain_address(const Statement& statement) {
  if (!statement.is_one_of({"ld", "st", "atom", "red"}) || statement.has("param") || statement.has("local") ||
      statement.has("const"))
    return nullptr;
  const ptx::Operand& address = statement.instruction->operands.at(statement.results.empty() ? 0 : 1);
  return address.kind == ptx::OperandKind::address && address.elements[0].kind == ptx::OperandKind::reg
             ? &address
             : nullptr;
}

class KernelWriter {
 public:
  KernelWriter(const Log& log, EventId id)
      : log_(log),
        id_(id),
        statement_(log.statement(id)),
        address_(plain_address(statement_)),
        is_shared_(address_ != nullptr && (statement_.has("shared") || statement_.has("shared::cta"))) {
    for (size_t nth = 0; nth < statement_.inputs.size(); ++nth) {
      const Use& use = statement_.inputs[nth];
      const auto is_same = [&](size_t earlier) { return statement_.inputs[earlier].reg == use.reg; };
      if (use.role == Use::Role::value && std::ranges::none_of(inputs_, is_same)) inputs_.push_back(nth);
    }
    stride_ = round_up(result_offset(statement_.results.size()) + (statement_.is_warp_wide ? field_bytes : 0),
                       cell_bytes);
  }

  std::optional<Isolated> write() {
    if ((statement_.has_address && address_ == nullptr) || statement_.is_control || statement_.is_barrier ||
        statement_.takes_an_address() || statement_.is_one_of({"addc", "subc", "madc"}))
      return std::nullopt;
    Isolated kernel{.threads = statement_.is_warp_wide ? warp_size : 1};
    kernel.before.resize(uint64_t{kernel.threads} * stride_);
    const Event& event = log_.events[id_];
    const EventId first = statement_.is_warp_wide ? id_ - event.rank : id_;
    uint32_t lanes = 0;
    for (EventId peer = first; peer < first + (statement_.is_warp_wide ? event.lanes : 1); ++peer) {
      if (!log_.events[peer].ran) continue;
      fill_in(peer, &kernel.before[start_of(peer)]);
      ++lanes;
    }
    kernel.ptx = text(lanes < kernel.threads);
    for (const size_t nth : inputs_)
      kernel.inputs.push_back(value_of(statement_.inputs[nth], log_.inputs(id_)[nth].bits));
    for (size_t nth = 0; nth < statement_.results.size(); ++nth)
      kernel.outputs.emplace_back(value_of(statement_.results[nth], 0), start_of(id_) + result_offset(nth));
    if (address_ != nullptr && !statement_.is("ld") && !log_.accesses_of(id_).empty()) {
      const uint32_t size = log_.accesses_of(id_)[0].size;
      const image::Element element =
          inputs_.empty() ? image::Element::u32 : statement_.inputs[inputs_[0]].element;
      kernel.outputs.emplace_back(
          Value{.bits = Bytes(size),
                .element = element_bytes(element) <= size ? element : image::Element::u8},
          0);
    }
    return kernel;
  }

 private:
  uint32_t input_offset(size_t nth) const {
    return (address_ != nullptr ? cell_bytes : 0) + nth * field_bytes;
  }
  uint32_t result_offset(size_t nth) const { return input_offset(inputs_.size() + nth); }
  uint32_t presence_offset() const { return result_offset(statement_.results.size()); }

  uint64_t start_of(EventId peer) const {
    const uint64_t thread = log_.events[peer].thread;
    return statement_.is_warp_wide ? (thread - log_.phase.warp_around(thread).first) * stride_ : 0;
  }

  void fill_in(EventId peer, uint8_t* part) const {
    // Bytes that differ, and are negative in every signed type but small as floats.
    for (uint32_t at = 0; address_ != nullptr && at < cell_bytes; ++at) part[at] = 0x81 + at;
    for (size_t nth = 0; nth < inputs_.size(); ++nth)
      store(part + input_offset(nth), log_.inputs(peer)[inputs_[nth]].bits);
    if (statement_.is_warp_wide) part[presence_offset()] = 1;
  }

  static std::string load_of(const Use& use, uint32_t offset) {
    if (!use.is_predicate)
      return fmt::format("\tld.global.b{} {}, [%lockstep_data+{}];\n", 8 * use.bytes, use.name, offset);
    return fmt::format(
        "\tld.global.b32 %lockstep_word, [%lockstep_data+{}];\n\tsetp.ne.b32 {}, %lockstep_word, 0;\n",
        offset, use.name);
  }

  static std::string store_of(const Use& use, uint32_t offset) {
    if (!use.is_predicate)
      return fmt::format("\tst.global.b{} [%lockstep_data+{}], {};\n", 8 * use.bytes, offset, use.name);
    return fmt::format(
        "\tselp.b32 %lockstep_word, 1, 0, {};\n\tst.global.b32 [%lockstep_data+{}], %lockstep_word;\n",
        use.name, offset);
  }

  std::string declarations() const {
    std::string code = "\t.reg .b64 %lockstep_data;\n\t.reg .b32 %lockstep_word;\n";
    std::set<std::string> declared;
    for (const std::vector<Use>* uses : {&statement_.inputs, &statement_.results}) {
      for (const Use& use : *uses) {
        if (use.role == Use::Role::guard || !declared.insert(use.name).second) continue;
        code += fmt::format("\t.reg .{} {};\n", use.is_predicate ? "pred" : fmt::format("b{}", 8 * use.bytes),
                            use.name);
      }
    }
    return code + (is_shared_ ? "\t.shared .align 16 .b8 lockstep_cell[16];\n" : "");
  }

  /// Between the cell in the buffer and that in shared memory.
  std::string copy_cell(bool inwards) const {
    std::string code;
    for (uint32_t at = 0; is_shared_ && at < cell_bytes; at += sizeof(uint32_t)) {
      code += inwards ? fmt::format(
                            "\tld.global.b32 %lockstep_word, [%lockstep_data+{0}];\n\tst.shared.b32 "
                            "[lockstep_cell+{0}], %lockstep_word;\n",
                            at)
                      : fmt::format(
                            "\tld.shared.b32 %lockstep_word, [lockstep_cell+{0}];\n\tst.global.b32 "
                            "[%lockstep_data+{0}], %lockstep_word;\n",
                            at);
    }
    return code;
  }

  std::string text(bool lacks_lanes) const {
    const ptx::Module& module = log_.listing->module();
    std::string code = fmt::format(
        ".version {}.{}\n.target {}\n.address_size 64\n\n.visible .entry reproduce(.param .u64 "
        "lockstep_buffer)\n{{\n{}\n",
        module.version / 10, module.version % 10, module.target, declarations());
    code += "\tld.param.u64 %lockstep_data, [lockstep_buffer];\n";
    if (statement_.is_warp_wide)
      code += fmt::format(
          "\tmov.b32 %lockstep_word, %tid.x;\n\tmad.wide.u32 %lockstep_data, %lockstep_word, {}, "
          "%lockstep_data;\n",
          stride_);
    if (lacks_lanes)
      code += "\t.reg .pred %lockstep_present;\n" +
              load_of({.name = "%lockstep_present", .is_predicate = true}, presence_offset()) +
              "\t@!%lockstep_present ret;\n";
    code += copy_cell(true);
    for (size_t nth = 0; nth < inputs_.size(); ++nth)
      code += load_of(statement_.inputs[inputs_[nth]], input_offset(nth));
    if (address_ != nullptr) {
      const Use& base = *std::ranges::find(statement_.inputs, Use::Role::address, &Use::role);
      code += fmt::format("\tmov.u{} {}, {};\n", 8 * base.bytes, base.name,
                          is_shared_ ? "lockstep_cell" : "%lockstep_data");
      if (address_->value != 0)
        code += fmt::format("\tsub.s{0} {1}, {1}, {2};\n", 8 * base.bytes, base.name,
                            static_cast<int64_t>(address_->value));
    }
    code += fmt::format("\n\t{}\n\n", log_.listing->raw_text_of(statement_));
    for (size_t nth = 0; nth < statement_.results.size(); ++nth)
      code += store_of(statement_.results[nth], result_offset(nth));
    return code + copy_cell(false) + "\tret;\n}\n";
  }

  const Log& log_;
  EventId id_;
  const Statement& statement_;
  const ptx::Operand* address_;
  bool is_shared_;
  std::vector<size_t> inputs_;  ///< Those of the statement that are values.
  uint32_t stride_ = 0;         ///< From one thread's part of the buffer to the next.
};

Bytes run_on_cpu(const Isolated& kernel) {
  const std::unique_ptr<engine::Engine> cpu = engine::cpu::create({}, {.cores = 1});
  Bytes after(kernel.before.size());
  cpu->create_buffer(1, cpu->reserve({buffer_address, after.size()}), after.size());
  cpu->write(1, 0, kernel.before);
  cpu->load_module(1, as_bytes(kernel.ptx));
  cpu->launch(the_kernel(), the_launch(kernel));
  cpu->read(1, 0, after);
  return after;
}

}  // namespace

std::optional<Isolated> isolate(const Log& log, EventId id) {
  std::optional<Isolated> kernel = KernelWriter(log, id).write();
  try {
    if (kernel) kernel->expected = run_on_cpu(*kernel);
  } catch (const Error&) {
    return std::nullopt;  // It names something that only its own kernel declares.
  }
  return kernel;
}

void write_trace(const Isolated& kernel, OutputFile& file) {
  trace::Writer writer(file.draft(), {.recorder = LOCKSTEP_VERSION, .command = command});
  const engine::Description cpu = engine::cpu::create({})->describe();
  writer.set_device({trace::Origin::cpu, cpu.device, cpu.architecture, cpu.driver});
  const auto change_to = [&](const Bytes& contents) {
    return std::vector<trace::PageChange>{{1, 0, writer.put_blob(contents).pages.at(0)}};
  };
  writer.append(trace::Resource{.id = 1, .size = kernel.before.size(), .address = buffer_address});
  writer.append(trace::Contents{change_to(kernel.before)});
  writer.append(trace::Module{1, writer.put_blob(as_bytes(kernel.ptx))});
  writer.append(the_kernel());
  trace::Step step{.number = 1, .operation = the_launch(kernel)};
  if (kernel.expected != kernel.before) step.changes = change_to(kernel.expected);
  writer.append(step);
  writer.finish({.complete = true});
  file.publish();
}

bool is_isolated(const trace::Header& header) {
  return header.command == command;
}

std::optional<Miscompiled> try_alone(Isolated kernel, const Log& log, EventId id, Stage::Setup setup) {
  const TemporaryFolder folder;
  OutputFile file(folder / "alone.lockstep", OutputKind::own());
  write_trace(kernel, file);
  setup.step = 1;
  setup.poison.reset();
  const Place buffer{.resource = 1, .size = static_cast<uint32_t>(kernel.before.size())};
  const ProbeResult probed = run_probe(trace::Reader(file.target()), {.setup = setup, .place = buffer});
  if (probed.faulted) return std::nullopt;
  for (const auto& [output, offset] : kernel.outputs) {
    Value expected = output;
    Value actual = output;
    std::memcpy(expected.bits.data(), &kernel.expected[offset], output.bits.size());
    std::memcpy(actual.bits.data(), &probed.sample->bytes[offset], output.bits.size());
    if (expected.bits != actual.bits && classify(log, id, expected, actual) == Divergence::Kind::wrong)
      return Miscompiled{std::move(kernel), expected, actual};
  }
  return std::nullopt;
}

}  // namespace lockstep::explainer
