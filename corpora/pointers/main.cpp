// Hands addresses and handles to the device in every way that relocation must follow, or must leave alone.

#include <array>
#include <numeric>

#include "corpora/common/gpu.h"
#include "corpora/common/program.h"
#include "corpora/pointers/linked_driver.h"
#include "corpora/pointers/parameters.h"

namespace lockstep::corpus::pointers {
namespace {

/// A multiple of the driver's alignment, so that the next allocation may begin where the values end.
constexpr uint32_t kValues = 1024;
/// The size of the pages in which Lockstep stores memory.
constexpr size_t kPage = 65536;

template <class T>
void upload(CUdeviceptr to, const T& value) {
  CU(cuMemcpyHtoD, to, &value, sizeof value);
}

template <class T>
T download(CUdeviceptr from) {
  T value{};
  CU(cuMemcpyDtoH, &value, from, sizeof value);
  return value;
}

class Library : Owner {
 public:
  explicit Library(const std::vector<char>& image) {
    CU(cuLibraryLoadData, &library_, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  }
  ~Library() { driver.cuLibraryUnload(library_); }

  CUdeviceptr variable(const char* name) const {
    CUdeviceptr address = 0;
    size_t size = 0;
    CU(cuLibraryGetGlobal, &address, &size, library_, name);
    return address;
  }

  /// One thread, through a CUfunction and cuLaunchKernel.
  template <class... Parameters>
  void launch(const char* name, Parameters... parameters) const {
    void* addresses[] = {&parameters...};
    CUfunction function = nullptr;
    CU(cuKernelGetFunction, &function, kernel(name));
    CU(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, nullptr, addresses, nullptr);
  }

  /// One block, through the CUkernel itself and cuLaunchKernelEx.
  template <class... Parameters>
  void launch_block(const char* name, unsigned threads, Parameters... parameters) const {
    void* addresses[] = {&parameters...};
    const CUlaunchConfig config{1, 1, 1, threads, 1, 1};
    CU(cuLaunchKernelEx, &config, reinterpret_cast<CUfunction>(kernel(name)), addresses, nullptr);
  }

 private:
  CUkernel kernel(const char* name) const {
    CUkernel found = nullptr;
    CU(cuLibraryGetKernel, &found, library_, name);
    return found;
  }

  CUlibrary library_ = nullptr;
};

class Cases {
 public:
  explicit Cases(const std::vector<char>& image) : library_(image) {
    std::array<uint32_t, kValues> values{};
    std::iota(values.begin(), values.end(), 0);
    upload(values_.address, values);
  }

  void in_parameters() const {
    library_.launch("sum_range", value(10), value(20), result_.address);
    expect("interior pointers", 145);
    library_.launch("sum_range", value(0), value(kValues), result_.address);
    expect("one past the end", kValues * (kValues - 1) / 2);
    library_.launch("write_then_read", value(900), value(900), result_.address);
    expect("aliases", 1235);
    library_.launch("write_then_read", value(901), value(902), result_.address);
    expect("neighbours that are no aliases", 902);
    library_.launch("sum_packed", PackedSum{4, value(100), result_.address});
    expect("pointers at 4-byte offsets", 406);
    library_.launch("add_optional_bias", OptionalBias{value(40), 0, result_.address});
    expect("a field that is null", 40);
    library_.launch("add_optional_bias", OptionalBias{value(40), value(2), result_.address});
    expect("the same field, set", 42);
  }

  void in_buffers() const {
    using Table = std::array<CUdeviceptr, 4>;
    const Buffer table(sizeof(Table));
    upload(table.address, Table{value(1), value(20), value(300), value(1)});
    library_.launch("sum_table", table.address, 4u, result_.address);
    expect("pointers that were uploaded", 322);

    library_.launch_block("write_table", 4, table.address, value(5), 100u);
    library_.launch("sum_table", table.address, 4u, result_.address);
    expect("pointers that a kernel wrote", 620);
    const auto third = download<CUdeviceptr>(table.address + 2 * sizeof(CUdeviceptr));
    report("one of them, read back", std::to_string((third - value(0)) / sizeof(uint32_t)),
           third == value(205));

    const Buffer copy(sizeof(Table));
    CU(cuMemcpyDtoD, copy.address, table.address, sizeof(Table));
    library_.launch("sum_table", copy.address, 2u, result_.address);
    expect("pointers that were copied", 110);

    const Buffer pages(2 * kPage);
    CU(cuMemsetD8, pages.address, 0x11, kPage);
    CU(cuMemsetD16, pages.address + kPage, 0x2233, kPage / 2);
    upload(pages.address + kPage - 4, value(777));
    library_.launch("follow_halves", pages.address + kPage - 4, result_.address);
    expect("a pointer across two pages", 777);
  }

  void of_variables() const {
    const CUdeviceptr primes = library_.variable("primes");
    library_.launch("sum_range", primes, primes + 8 * sizeof(uint32_t), result_.address);
    expect("a variable's address as a parameter", 77);

    const Buffer table(sizeof(CUdeviceptr));
    upload(table.address, primes + 7 * sizeof(uint32_t));
    library_.launch("sum_table", table.address, 1u, result_.address);
    expect("a variable's address, uploaded", 19);

    library_.launch("read_fifth_prime", result_.address);
    expect("a variable's address in an initialiser", 11);
    upload(library_.variable("fifth_prime"), value(555));
    library_.launch("read_fifth_prime", result_.address);
    expect("a buffer's address in a variable", 555);
  }

  void of_functions() const {
    const auto operations = download<std::array<uint64_t, 2>>(library_.variable("operations"));
    library_.launch("call_parameter", operations[0], 7u, result_.address);
    expect("a function's address as a parameter", 21);
    library_.launch("call_parameter", operations[1], 7u, result_.address);
    expect("another function's", 49);
    library_.launch("call_variable", 1u, 12u, result_.address);
    expect("a function's address in an initialiser", 144);
  }

  void handles() const {
    const Image first({2, 1}, CU_AD_FORMAT_UNSIGNED_INT32, 1);
    const Image second({2, 1}, CU_AD_FORMAT_UNSIGNED_INT32, 1);
    fill(first, {61, 62});
    fill(second, {71, 72});
    const Sampler first_sampler(resource(first.array), CU_TR_FILTER_MODE_POINT, CU_TRSF_READ_AS_INTEGER);
    const Sampler second_sampler(resource(second.array), CU_TR_FILTER_MODE_POINT, CU_TRSF_READ_AS_INTEGER);

    const uint64_t handle = second_sampler.texture;
    const auto low = static_cast<uint32_t>(handle);
    using Products = std::array<uint64_t, 4>;
    const Buffer results(sizeof(Products));
    library_.launch("sample_and_multiply", HandleAndNumbers{handle, handle, low, low, 0, results.address});
    const auto products = download<Products>(results.address);
    report("a handle as a parameter", std::to_string(products[0]), products[0] == 71);
    report("an integer equal to a handle", "-", products[1] == handle * 0x9e3779b97f4a7c15);
    report("integers equal to its low half", "-",
           products[2] == uint64_t{low} * 1000003 && products[3] == uint32_t{low * 7});

    const std::array textures{second_sampler.texture, first_sampler.texture};
    const Buffer table(sizeof textures);
    upload(table.address, textures);
    library_.launch("sample_table", table.address, 0u, result_.address);
    expect("a handle in a buffer", 72);
    library_.launch("sample_table", table.address, 1u, result_.address);
    expect("another handle there", 62);
  }

  /// Drivers give the second buffer the first one's address. It is larger, and is read past the old end.
  void reuse() const {
    for (const uint32_t count : {64, 96}) {
      const Buffer buffer(count * sizeof(uint32_t));
      CU(cuMemsetD32, buffer.address, count, count);
      library_.launch("sum_range", buffer.address, buffer.address + count * sizeof(uint32_t),
                      result_.address);
      expect(count == 64 ? "an address, then freed" : "the address, reused", count * count);
    }
  }

 private:
  static void fill(const Image& image, std::array<uint32_t, 2> texels) {
    const CUDA_MEMCPY2D copy =
        describe_copy(Place::on_host(texels.data(), sizeof texels), Place::in(image), sizeof texels, 1);
    CU(cuMemcpy2D, &copy);
  }

  /// The address of the element whose value is `index`.
  CUdeviceptr value(uint32_t index) const { return values_.address + index * sizeof(uint32_t); }

  void expect(const char* what, uint32_t expected) const {
    const auto result = download<uint32_t>(result_.address);
    report(what, std::to_string(result), result == expected);
  }

  Library library_;
  Buffer values_{kValues * sizeof(uint32_t)};
  Buffer result_{sizeof(uint32_t)};
};

void run(const Options& options) {
  const std::vector<char> image = read_module(options.at("--module"));
  driver = linked_driver();
  const Context context(Context::Kind::primary);
  const Cases cases(image);
  cases.in_parameters();
  cases.in_buffers();
  cases.of_variables();
  cases.of_functions();
  cases.handles();
  cases.reuse();
}

}  // namespace
}  // namespace lockstep::corpus::pointers

int main(int argc, char** argv) {
  using namespace lockstep::corpus;
  return run_program(argc, argv, {{"--module", beside_program("pointers.fatbin")}}, pointers::run);
}
