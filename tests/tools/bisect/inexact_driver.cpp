// The driver that this library is linked to, with errors of its own: it runs the PTX in comments that start
// with "//inexact". Symbols that are not defined here are found in that driver.

#include <string>
#include <string_view>

extern "C" int cuModuleLoadData(void** module, const void* image);

extern "C" __attribute__((visibility("default"))) int cuModuleLoadDataEx(void** module, const void* image) {
  constexpr std::string_view marker = "//inexact";
  std::string text = static_cast<const char*>(image);
  for (size_t at = 0; (at = text.find(marker, at)) != std::string::npos;) text.erase(at, marker.size());
  return cuModuleLoadData(module, text.c_str());
}
