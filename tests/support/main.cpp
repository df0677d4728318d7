#define CATCH_CONFIG_RUNNER
#include "base/os/worker.h"
#include "tests/support/catch.h"

int main(int argc, char** argv) {
  lockstep::Worker::serve(argc, argv);
  // Catch2 v2 returns the number of failures, which CTest could take for its skip code.
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}
