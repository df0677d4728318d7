// Commits the fault that it is asked for, in a child whose fate it ignores. ci/sanitize must notice all the
// same.

#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

namespace {

volatile int sink = 0;

void commit(std::string_view fault) {
  std::vector<int> numbers(4, INT_MAX);
  numbers.reserve(8);
  if (fault == "heap-buffer-overflow") sink = numbers.data()[numbers.capacity()];
  if (fault == "signed-integer-overflow") sink = numbers[0] + 1;
  if (fault == "float-cast-overflow") sink = static_cast<int>(numbers[0] * 2.0);
  if (fault == "ILL") sink = *reinterpret_cast<int*>(reinterpret_cast<char*>(numbers.data()) + 1);
  if (fault == "ABRT") sink = numbers[numbers.size()];
  if (fault == "leaked") std::thread([] { *new int = sink; }).join();
  if (fault == "race") {
    const std::jthread other([] { sink = 1; });
    ::usleep(100000);
    sink = 2;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (::fork() == 0) {
    commit(argc > 1 ? argv[1] : "");
  } else {
    ::wait(nullptr);
  }
}
