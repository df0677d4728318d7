// The corpus upscaler's frame loop, which prints when it began. With --dump FOLDER it also does what people
// do without Lockstep: it waits for each launch, and writes out every resource that the launch names.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "corpora/common/program.h"
#include "corpora/upscaler/upscaler.h"

namespace lockstep::corpus {
namespace {

/// A buffer, or an array.
struct Allocation {
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  size_t row_bytes = 0;
  size_t rows = 1;

  size_t size() const { return row_bytes * rows; }
};

/// Wraps the driver's functions, as a shim does, to learn what a launch's parameters name.
class Dumper {
 public:
  static void install(const std::string& folder) {
    folder_ = folder;
    real_ = driver;
    driver.cuMemAlloc = [](auto* address, auto size) {
      const CUresult result = real_.cuMemAlloc(address, size);
      allocations_.push_back({.address = *address, .row_bytes = size});
      return result;
    };
    driver.cuMemAllocPitch = [](auto* address, auto* pitch, auto width, auto rows, auto element) {
      const CUresult result = real_.cuMemAllocPitch(address, pitch, width, rows, element);
      allocations_.push_back({.address = *address, .row_bytes = *pitch, .rows = rows});
      return result;
    };
    driver.cuArray3DCreate = [](auto* array, auto* shape) {
      const CUresult result = real_.cuArray3DCreate(array, shape);
      const size_t channel_bytes = shape->Format == CU_AD_FORMAT_FLOAT  ? 4
                                   : shape->Format == CU_AD_FORMAT_HALF ? 2
                                                                        : 1;
      allocations_.push_back({0, *array, shape->Width * shape->NumChannels * channel_bytes, shape->Height});
      return result;
    };
    driver.cuSurfObjectCreate = [](auto* handle, auto* source) {
      const CUresult result = real_.cuSurfObjectCreate(handle, source);
      objects_[*handle] = *source;
      return result;
    };
    driver.cuTexObjectCreate = [](auto* handle, auto* source, auto... rest) {
      const CUresult result = real_.cuTexObjectCreate(handle, source, rest...);
      objects_[*handle] = *source;
      return result;
    };
    driver.cuLaunchKernel = launch;
  }

 private:
  static CUresult launch(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                         CUstream stream, void** parameters, void** extra) {
    check("cuLaunchKernel", real_.cuLaunchKernel(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                                 shared, stream, parameters, extra));
    CU(cuStreamSynchronize, stream);
    ++launches_;
    const ByteView block(static_cast<const uint8_t*>(extra[1]), *static_cast<const size_t*>(extra[3]));
    for (size_t id = 0; id < allocations_.size(); ++id) {
      if (!names(block, allocations_[id])) continue;
      write_out(folder_ + "/launch-" + std::to_string(launches_) + "-alloc-" + std::to_string(id) + ".bin",
                fetch(allocations_[id]));
    }
    return CUDA_SUCCESS;
  }

  static bool names(ByteView block, const Allocation& allocation) {
    for (size_t at = 0; at + sizeof(uint64_t) <= block.size(); at += sizeof(uint64_t)) {
      auto word = load<uint64_t>(&block[at]);
      if (const auto object = objects_.find(word); object != objects_.end()) {
        const CUDA_RESOURCE_DESC& source = object->second;
        if (source.resType == CU_RESOURCE_TYPE_ARRAY) {
          if (source.res.array.hArray == allocation.array) return true;
          continue;
        }
        word = source.res.pitch2D.devPtr;
      }
      if (allocation.array == nullptr && word - allocation.address < allocation.size()) return true;
    }
    return false;
  }

  /// Into one pinned buffer, which goes with the context.
  static ByteView fetch(const Allocation& allocation) {
    if (staging_ == nullptr)
      CU(cuMemAllocHost, &staging_, std::ranges::max(allocations_, {}, &Allocation::size).size());
    if (allocation.array == nullptr) {
      CU(cuMemcpyDtoH, staging_, allocation.address, allocation.size());
    } else {
      const CUDA_MEMCPY2D copy = describe_copy({.type = CU_MEMORYTYPE_ARRAY, .array = allocation.array},
                                               Place::on_host(staging_, allocation.row_bytes),
                                               allocation.row_bytes, allocation.rows);
      CU(cuMemcpy2D, &copy);
    }
    return {static_cast<const uint8_t*>(staging_), allocation.size()};
  }

  static void write_out(const std::string& path, ByteView bytes) {
    std::FILE* const file = std::fopen(path.c_str(), "wb");
    const bool written = file != nullptr && std::fwrite(bytes.data(), bytes.size(), 1, file) == 1;
    if (file == nullptr || std::fclose(file) != 0 || !written)
      throw std::runtime_error("cannot write " + path);
  }

  static inline Driver real_;
  static inline std::string folder_;
  static inline std::vector<Allocation> allocations_;
  static inline std::map<uint64_t, CUDA_RESOURCE_DESC> objects_;
  static inline void* staging_ = nullptr;
  static inline int launches_ = 0;
};

/// On the clock of Python's time.monotonic().
void print_time(const char* what) {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  std::printf("%s %.6f\n", what, now.count());
}

void run(const Options& options) {
  const std::vector<char> kernels = read_module(options.at("--module"));
  driver = open_driver();
  if (!options.at("--dump").empty()) Dumper::install(options.at("--dump"));
  const Context context(Context::Kind::own);
  upscaler::Upscaler upscaler(kernels, {std::stoi(options.at("--width")), std::stoi(options.at("--height"))});
  print_time("began");
  for (int frame = std::stoi(options.at("--frames")); frame > 0; --frame)
    std::printf("frame %s\n", checksum(upscaler.next_frame()).c_str());
}

}  // namespace
}  // namespace lockstep::corpus

int main(int argc, char** argv) {
  const lockstep::corpus::Options defaults{
      {"--width", "2560"}, {"--height", "1440"}, {"--frames", "16"}, {"--module", ""}, {"--dump", ""}};
  return lockstep::corpus::run_program(argc, argv, defaults, lockstep::corpus::run);
}
