// A driver newer than the call table: it has a call of its own, and a new ABI for an old name.

#include <cstdint>
#include <string_view>

namespace {

int sum(int a, int b, int c, int d, int e, int f, int g, int h, float real, int* result) {
  *result = a + b + c + d + e + f + g + h + static_cast<int>(real);
  return 0;
}

template <int Version>
int allocate() {
  return 0;
}

void* allocator(int version) {
  return reinterpret_cast<void*>(version < 3020 ? allocate<1> : version < 99000 ? allocate<2> : allocate<3>);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int cuInit(unsigned) {
  return 0;
}

extern "C" [[gnu::visibility("default")]] int cuGetProcAddress_v2(const char* name, void** function,
                                                                  int version, uint64_t, void*) {
  const std::string_view wanted = name;
  *function = wanted == "cuFutureSum"        ? reinterpret_cast<void*>(sum)
              : wanted == "cuMemAlloc"       ? allocator(version)
              : wanted == "cuGetProcAddress" ? reinterpret_cast<void*>(cuGetProcAddress_v2)
                                             : nullptr;
  return 0;
}
