#pragma once

// Each command returns the exit code, and throws an Error on bad input.

#include "capture/record.h"
#include "cli/output.h"
#include "replay/replay.h"

namespace lockstep::cli {

enum ExitCode : int { exit_pass = 0, exit_mismatch = 1, exit_bad_input = 2, exit_incomplete = 3 };

struct RecordArguments {
  capture::Options options;
  bool verify = false;
};

struct ReplayArguments {
  std::string trace;
  replay::Options options;
  OutputOptions outputs;
};

struct InspectArguments {
  std::string trace;
  std::string json;
};

struct DumpArguments {
  std::string trace;
  Range steps;
  bool calls = false;
  uint32_t module = 0;
  bool ptx = false;
  std::string output;
};

int record(const RecordArguments& arguments);
int replay(const ReplayArguments& arguments);
int info(const InspectArguments& arguments);
int check(const InspectArguments& arguments);
int dump(const DumpArguments& arguments);

int exit_code(compare::Verdict verdict);

}  // namespace lockstep::cli
