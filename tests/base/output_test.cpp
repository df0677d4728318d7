#include <csignal>

#include "base/error.h"
#include "base/file.h"
#include "base/os/worker.h"
#include "base/output/output_file.h"
#include "tests/support/catch.h"

using namespace lockstep;
using namespace std::chrono_literals;
using test::contains;

namespace {

namespace fs = std::filesystem;

const OutputKind note{"a note", [](const fs::path& path) { return file_starts_with(path, "note"); }};

void write(const fs::path& path, std::string_view text) {
  write_output(path, note, as_bytes(text));
}

std::string text_of(const fs::path& path) {
  return std::string(as_text(read_file(path)));
}

ptrdiff_t files_in(const TemporaryFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

/// Its job is a signal's number and a path. It answers with the name of its temporary folder.
const Worker::Task interrupted("interrupted", [](Worker::Input& input) {
  static_cast<void>(std::signal(input.job.at(0), SIG_DFL));  // Whoever runs the tests may ignore it.
  RemovedOnSignal::install();
  const TemporaryFolder scratch;
  write_file(scratch / "inside", as_bytes("scratch"));
  OutputFile file(as_text(input.job).substr(1), note);
  write_file(file.draft(), as_bytes("note, half"));
  input.send(as_bytes(scratch.path().string()));
  static_cast<void>(std::raise(input.job.at(0)));
});

}  // namespace

TEST_CASE("an output replaces an empty file or one of its kind, and no other") {
  const TemporaryFolder folder;
  const fs::path path = folder / std::string(250, 'x');
  write_file(path, {});
  write(path, "note 1");
  write(path, "note 2");
  CHECK(text_of(path) == "note 2");
  write_file(path, as_bytes("mine"));
  CHECK_THROWS_WITH(OutputFile(path, note), contains("is not a note; --force"));
  CHECK_THROWS_WITH(OutputFile(folder.path(), note), contains("not a regular file"));
  CHECK_THROWS_WITH(OutputFile(folder / "no/such", note), contains("no such folder"));
  CHECK(text_of(path) == "mine");
  CHECK(files_in(folder) == 1);
}

TEST_CASE("an output that is not finished changes nothing") {
  const TemporaryFolder folder;
  write(folder / "out", "note 1");
  {
    OutputFile file(folder / "out", note);
    write_file(file.draft(), as_bytes("note 2"));
    CHECK(text_of(folder / "out") == "note 1");
    // Somebody puts their own file there meanwhile.
    write_file(folder / "out", as_bytes("mine"));
    CHECK_THROWS_AS(file.publish(), Error);
  }
  CHECK(text_of(folder / "out") == "mine");
  CHECK(files_in(folder) == 1);
}

TEST_CASE("an output goes through links and keeps the mode") {
  const TemporaryFolder folder;
  fs::create_directory(folder / "store");
  fs::create_symlink("real", folder / "store/link");
  fs::create_symlink("store/link", folder / "out");
  write(folder / "out", "note 1");
  const auto mode = GENERATE(fs::perms{0600}, fs::perms{0666}, fs::perms{0750});
  fs::permissions(folder / "store/real", mode);
  OutputFile file(folder / "out", note);
  CHECK(fs::status(file.draft()).permissions() == mode);
  file.write(as_bytes("note 2"));
  CHECK(fs::is_symlink(folder / "out"));
  CHECK(text_of(folder / "store/real") == "note 2");
  CHECK(fs::status(folder / "store/real").permissions() == mode);
  CHECK_THROWS_WITH(OutputFile(folder / "store/../store/real", note), contains("both write"));

  fs::create_symlink("loop", folder / "loop");
  CHECK_THROWS_WITH(write(folder / "loop", "note"), contains("form a loop"));
}

TEST_CASE("an input is not replaced under any name, even by its own kind") {
  const TemporaryFolder folder;
  write(folder / "input", "note 1");
  fs::create_symlink("input", folder / "soft");
  fs::create_hard_link(folder / "input", folder / "hard");
  note_input(folder / "soft");
  for (const char* name : {"input", "soft", "hard"}) {
    CHECK_THROWS_WITH(write(folder / name, "note 2"), contains("destroy an input"));
    CHECK_THROWS_WITH(remove_output(folder / name), contains("destroy an input"));
  }
  write_output(folder / "soft", OutputKind::update(), as_bytes("note 3"));
  CHECK(text_of(folder / "input") == "note 3");
}

TEST_CASE("a signal removes drafts and temporary folders, and still ends the process") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP, SIGPIPE);
  const TemporaryFolder folder;
  write(folder / "out", "note 1");
  Worker worker(interrupted, as_bytes(static_cast<char>(signal) + (folder / "out").string()));
  Bytes scratch;
  Bytes nothing;
  REQUIRE(worker.receive(scratch, 10min) == Worker::Outcome::message);
  REQUIRE(worker.receive(nothing, 10min) == Worker::Outcome::ended);
  CHECK_THAT(worker.stop(), contains(fmt::format("signal {} ", signal)));
  CHECK(!fs::exists(as_text(scratch)));
  CHECK(files_in(folder) == 1);
  CHECK(text_of(folder / "out") == "note 1");
}
