// Usage: PROGRAM (dlopen NAME | dlmopen NAME | linked -)...
// Makes three steps through each library, and prints the file that the loader says it is. Then prints its own
// memory map, which shows the drivers that ran.

#include <dlfcn.h>

#include <array>
#include <fstream>
#include <iostream>
#include <string_view>

#include "cuda/driver.h"

namespace {

using namespace lockstep::cuda;

bool make_steps(void* library) {
  const Driver cu = Driver::load([&](const char* symbol) { return ::dlsym(library, symbol); });
  CUcontext context = nullptr;
  CUdeviceptr address = 0;
  std::array<uint32_t, 2> words{1, 2};
  return cu.cuInit(0) == CUDA_SUCCESS && cu.cuDevicePrimaryCtxRetain(&context, 0) == CUDA_SUCCESS &&
         cu.cuCtxSetCurrent(context) == CUDA_SUCCESS &&
         cu.cuMemAlloc(&address, sizeof words) == CUDA_SUCCESS &&
         cu.cuMemcpyHtoD(address, words.data(), sizeof words) == CUDA_SUCCESS &&
         cu.cuMemsetD32(address, 7, 1) == CUDA_SUCCESS &&
         cu.cuMemcpyDtoH(words.data(), address, sizeof words) == CUDA_SUCCESS && words[0] == 7 &&
         words[1] == 2;
}

}  // namespace

int main(int count, char** arguments) {
  for (int index = 1; index + 1 < count; index += 2) {
    const std::string_view how = arguments[index];
    const char* name = arguments[index + 1];
    void* library = how == "dlmopen" ? ::dlmopen(LM_ID_NEWLM, name, RTLD_NOW)
                                     : ::dlopen(how == "linked" ? nullptr : name, RTLD_NOW);
    if (library == nullptr) {
      std::cerr << ::dlerror() << '\n';
      return 10;
    }
    Dl_info info{};
    if (::dladdr(::dlsym(library, "cuInit"), &info) == 0 || !make_steps(library)) return 11;
    std::cout << "loaded " << info.dli_fname << '\n';
  }
  std::cout << std::ifstream("/proc/self/maps").rdbuf();
}
