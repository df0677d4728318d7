#include <array>
#include <atomic>
#include <csignal>
#include <latch>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/joined.h"
#include "base/names.h"
#include "base/nesting.h"
#include "base/os/process_watch.h"
#include "base/os/this_process.h"
#include "base/os/worker.h"
#include "base/range.h"
#include "base/thread_pool.h"
#include "base/wait_clock.h"
#include "tests/support/catch.h"

using namespace lockstep;
using namespace std::chrono_literals;
using test::contains;

TEST_CASE("the hash is XXH3-128") {
  CHECK(to_string(hash128({})) == "99aa06d3014798d86001c324468d497f");
}

TEST_CASE("an empty item keeps its place among those joined") {
  CHECK(joined({"", "a", ""}, "|") == "|a|");
  CHECK(joined({}, "|").empty());
}

TEST_CASE("ranges include both ends and count from 1") {
  CHECK(parse_range("3:5") == Range{3, 5});
  CHECK(parse_range("7") == Range{7, 7});
  CHECK(parse_range(":4") == Range{1, 4});
  CHECK(to_string(parse_range("9:")) == "9:");
  CHECK_THROWS_WITH(parse_range("0:3"), contains("count from 1"));
  CHECK_THROWS_WITH(parse_range("5:3"), contains("ends before it starts"));
  for (const char* text : {"", "a", "1-3", "-1:2", "1:2:3", "99999999999999999999"}) {
    CHECK_THROWS_WITH(parse_range(text), contains("is not a range"));
  }
}

TEST_CASE("a pattern matches a whole kernel name, in any of its spellings") {
  const std::string name = "_Z4blurILi3EEvPf";
  for (const char* pattern : {"_Z4blur*", "void blur<3>(float*)", "blur<3>", "blur*"})
    CHECK(kernel_matches(pattern, name));
  for (const char* pattern : {"blur", "lur*", "blur<4>"}) CHECK_FALSE(kernel_matches(pattern, name));
  CHECK(demangle("f") == "f");
}

TEST_CASE("a name that spells out exponentially stays mangled") {
  std::string name = "_Z1f1A1BIS_S_E";
  for (const char digit : std::string("123456789ABCDEFGHIJKLMNOPQRSTUVWX"))
    name += fmt::format("S0_IS{0}_S{0}_E", digit);
  CHECK(demangle(name) == name);
}

TEST_CASE("control characters are escaped") {
  CHECK(printable("a\x1b[2J\nb") == "a\\x1b[2J\\x0ab");
}

TEST_CASE("file errors name the path and the cause") {
  const TemporaryFolder folder;
  CHECK_THROWS_WITH(read_file(folder / "none"), contains("none: No such file"));
  CHECK_THROWS_WITH(read_file(folder.path()), contains("Is a directory"));
  CHECK_THROWS_WITH(write_file("/dev/full", Bytes(1)), contains("No space left"));
}

TEST_CASE("nesting is counted outside strings and comments") {
  const auto repeated = [](std::string_view part, int times) {
    std::string text;
    while (times-- > 0) text += part;
    return text;
  };
  const std::string deep = repeated("[", 33);
  for (const std::string& shallow :
       {repeated("[", 32), repeated("a.", 31), repeated("[{}],", 99), repeated("1.5,", 99), "# " + deep,
        '"' + deep, R"("\")" + deep, "'''a'\n" + deep, R"("""a""\""")" + deep}) {
    CHECK_NOTHROW(refuse_deep_nesting(shallow, "f"));
  }
  for (const char* before :
       {"", "]]]", "''", R"('\')", R"("\\")", R"("#")", "'''a'''", "'''a''''", R"("""a""""")"}) {
    CHECK_THROWS_WITH(refuse_deep_nesting("# '\n" + (before + deep), "f"),
                      contains("f:2: it is nested more than 32"));
  }
  CHECK_THROWS_AS(refuse_deep_nesting(repeated("'a' . ", 32), "f"), Error);
}

TEST_CASE("for_each visits every index, and rethrows the lowest failure") {
  ThreadPool pool(4);
  std::atomic<size_t> sum = 0;
  pool.for_each(1000, [&](size_t index) { sum += index; });
  CHECK(sum == 499500);
  CHECK_THROWS_WITH(pool.for_each(1000,
                                  [](size_t index) {
                                    if (index >= 17) fail("{}", index);
                                  }),
                    "17");
}

TEST_CASE("chores leave a thread for jobs") {
  std::latch started(2);
  std::latch released(1);
  std::latch finished(10);
  std::atomic<int> begun = 0;
  ThreadPool pool(3);
  pool.submit_chores(std::vector<std::function<void()>>(10, [&] {
    if (++begun <= 2) started.count_down();
    released.wait();
    finished.count_down();
  }));
  started.wait();
  int begun_before_job = 0;
  pool.submit([&] {
    begun_before_job = begun;
    released.count_down();
  });
  finished.wait();
  CHECK(begun_before_job == 2);
}

namespace {

const Worker::Task echo_and_crash("echo", [](Worker::Input& input) {
  input.send(input.job);
  std::raise(SIGKILL);
});

const Worker::Task hang("hang", [](Worker::Input&) { std::this_thread::sleep_for(24h); });

const Worker::Task suspend("suspend", [](Worker::Input& input) {
  input.send(as_bytes(std::to_string(process_id())));
  std::raise(SIGSTOP);
});

const Worker::Task send_file("send-file", [](Worker::Input& input) {
  Bytes contents(input.file->size());
  input.file->read_at(0, contents);
  input.send(contents);
});

}  // namespace

TEST_CASE("a worker reads the file that its parent has open, whatever has become of the path") {
  const TemporaryFolder folder;
  write_file(folder / "trace", as_bytes("first"));
  const File file = File::open(folder / "trace");
  write_file(folder / "next", as_bytes("second"));
  std::filesystem::rename(folder / "next", folder / "trace");
  Worker worker(send_file, {}, &file);
  Bytes message;
  REQUIRE(worker.receive(message, 10min) == Worker::Outcome::message);
  CHECK(as_text(message) == "first");
}

TEST_CASE("a worker's job and messages arrive, and its crash is survived") {
  Worker worker(echo_and_crash, Bytes(2000000, 7));
  Bytes message;
  REQUIRE(worker.receive(message, 10min) == Worker::Outcome::message);
  CHECK(message == Bytes(2000000, 7));
  CHECK(worker.receive(message, 10min) == Worker::Outcome::ended);
  CHECK_THAT(worker.stop(), contains("signal 9"));
  CHECK(worker.was_killed());
}

TEST_CASE("a worker that is suspended has not hung") {
  Worker worker(suspend, {});
  Bytes message;
  REQUIRE(worker.receive(message, 10min) == Worker::Outcome::message);
  const ProcessWatch process(std::stoi(std::string(as_text(message))));
  while (process.state() != ProcessWatch::State::suspended) std::this_thread::sleep_for(1ms);
  const std::jthread killer([&] {
    std::this_thread::sleep_for(1200ms);
    process.kill();
  });
  CHECK(worker.receive(message, 1s) == Worker::Outcome::ended);
}

TEST_CASE("a time limit leaves out a gap in which the process did not run") {
  WaitClock clock;
  std::this_thread::sleep_for(WaitClock::longest_pause + 1ms);
  CHECK_FALSE(clock.has_passed(WaitClock::longest_pause / 2));
}

TEST_CASE("a worker that hangs times out") {
  Worker worker(hang, {});
  Bytes message;
  CHECK(worker.receive(message, 1ms) == Worker::Outcome::timed_out);
}
