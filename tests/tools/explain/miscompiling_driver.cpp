// The driver that this library is linked to, with a compiler that makes the mistakes it is told to.
// LOCKSTEP_TEST_MISCOMPILE holds pairs of texts, all separated by the character 0x1f: wherever PTX holds the
// first of a pair, the second runs. Symbols that are not defined here are found in that driver.

#include <cstdlib>
#include <string>

#include "base/parse.h"
#include "module/binary/image_size.h"
#include "module/image.h"

extern "C" int cuModuleLoadData(void** module, const void* image);

extern "C" __attribute__((visibility("default"))) int cuModuleLoadDataEx(void** loaded, const void* image) {
  using namespace lockstep;
  std::string ptx = module::find_ptx(module::image_at(static_cast<const uint8_t*>(image))).value_or("");
  const char* mistakes = std::getenv("LOCKSTEP_TEST_MISCOMPILE");
  const std::vector<std::string> texts = split(mistakes != nullptr ? mistakes : "", '\x1f');
  for (size_t nth = 0; nth + 1 < texts.size() && ptx.find("hash_pages") == std::string::npos; nth += 2) {
    for (size_t at = 0; (at = ptx.find(texts[nth], at)) != std::string::npos; at += texts[nth + 1].size())
      ptx.replace(at, texts[nth].size(), texts[nth + 1]);
  }
  return cuModuleLoadData(loaded, ptx.c_str());
}
