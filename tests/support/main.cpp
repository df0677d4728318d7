#define CATCH_CONFIG_RUNNER
#include "tests/support/catch.h"

int main(int argc, char** argv) {
  // Catch2 v2 returns the number of failures, which CTest could take for its skip code.
  return Catch::Session().run(argc, argv) == 0 ? 0 : 1;
}
