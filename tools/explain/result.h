#pragma once

#include "replay/result.h"

namespace lockstep::explainer {

/// What a register or some bytes of memory hold.
struct Value {
  std::string name;  ///< Of the register; empty for memory.
  Bytes bits;
  image::Element element = image::Element::u32;  ///< `bits` hold one or more of these.
  bool is_predicate = false;
};

/// An instruction, and a thread that came to it.
struct Site {
  trace::Dim3 block;
  trace::Dim3 thread;
  bool in_port = false;
  uint32_t ptx_line = 0;
  std::string guard;        ///< As in "@!%p1"; empty if it has none.
  std::string instruction;  ///< From the opcode to the semicolon.
  std::string source;       ///< As in "blur.cu:12"; empty without line information.
};

/// Memory from before the launch that an instruction read.
struct Origin {
  trace::ResourceId resource = 0;  ///< 0 for the parameters.
  std::string label;
  std::optional<uint64_t> byte;  ///< Nothing for a texture.
  uint32_t size = 0;
  /// The last that changed those bytes, or for a texture any. 0 for the host or a step that the trace leaves
  /// out, and nothing if they are as they were allocated.
  std::optional<uint64_t> step;
  std::string step_name;  ///< As compare::StepResult::name().
};

struct Execution {
  Site site;
  std::vector<Value> inputs;
  std::vector<Value> results;
  std::optional<Origin> origin;
};

/// Where the code under test parts from the reference.
struct Divergence {
  enum class Kind : uint8_t {
    wrong,
    rounding,     ///< PTX allows both results.
    unspecified,  ///< PTX leaves it open, as it does the bits of a NaN and the order of atomics.
    unset,        ///< It reads what nothing has written.
    race,
  };

  Kind kind = Kind::wrong;
  bool is_proved = false;  ///< If not, it is only the best evidence.
  Site site;
  std::optional<Site> recorded;  ///< For a site in a port: its counterpart in the recorded kernel.
  std::vector<Value> inputs;
  std::optional<Value> expected;
  std::optional<Value> actual;
};

/// One value of a resource.
struct Place {
  trace::ResourceId resource = 0;
  std::string label;
  uint64_t offset = 0;
  uint32_t size = 0;
  uint64_t byte = 0;  ///< The one among them whose writer is sought.
  image::Element element = image::Element::u32;
  std::optional<compare::Position> pixel;
  uint32_t channel = 0;
};

struct Reproducer {
  std::string folder;
  bool is_one_instruction = false;  ///< If not, it is the whole step, with its module.
};

/// How one value of one step came about. Where there is no port, the code is the recorded kernel.
struct Account {
  uint64_t step = 0;  ///< 0 if there was nothing to explain.
  std::optional<Place> place;
  std::optional<Value> golden;
  std::optional<Value> actual;

  std::optional<Site> writer;
  bool is_written = true;    ///< If not, `writer` is the reference's.
  std::optional<Site> turn;  ///< The branch or guard that kept that thread from writing.
  std::optional<Site> fault;
  std::vector<Execution> feeders;  ///< Those nearest to the value, in the order in which they ran.
  uint64_t feeder_count = 0;
  std::optional<Execution> non_finite;  ///< What first made the value's NaN or infinity.

  std::optional<Divergence> divergence;
  std::vector<Divergence> passed_over;  ///< Differences on the way that do not account for the value.
  std::vector<Site> race;               ///< Two accesses that nothing orders, or none.

  uint32_t probes = 0;        ///< Launches on the engine, each of a module of its own.
  uint64_t compared = 0;      ///< How many of the engine's results were held against cpu's.
  std::optional<Range> span;  ///< The fault vanishes unless these PTX lines go without probes.
  std::optional<Reproducer> reproducer;
};

/// The replay that was asked for, and the account of one value.
struct Result : replay::Result, Account {};

}  // namespace lockstep::explainer
