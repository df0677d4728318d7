#pragma once

// Each command returns the exit code, and throws an Error on bad input.

#include "capture/record.h"
#include "cli/output.h"
#include "compare/files.h"
#include "replay/export.h"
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
  std::string policy;
  OutputOptions outputs;
};

struct SuggestArguments {
  std::string trace;
  replay::Options options;
  std::string output;
  bool force = false;
};

struct CompareArguments {
  std::string golden;
  std::string actual;
  compare::FileOptions options;
  std::string policy;
  OutputOptions outputs;
};

struct ExportArguments {
  std::string trace;
  replay::ExportOptions options;
  std::string policy;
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
int suggest_policy(const SuggestArguments& arguments);
int compare_files(const CompareArguments& arguments);
int export_step(const ExportArguments& arguments);
int info(const InspectArguments& arguments);
int check(const InspectArguments& arguments);
int dump(const DumpArguments& arguments);

int exit_code(compare::Verdict verdict);
/// replay::replay(), followed by a ProgressLine.
compare::Result replay_with_progress(const trace::Reader& reader, replay::Options options);

}  // namespace lockstep::cli
