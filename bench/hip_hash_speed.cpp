// Times the hip engine's hashing kernel, compiled as CUDA, and a plain read. Usage: hip_hash_speed PTX MIB.
// Prints the mean microseconds of each, from its launch to the end of a synchronize. Fails on a wrong hash.

#include <chrono>
#include <cstdio>
#include <random>
#include <stdexcept>

#include "base/file.h"
#include "bench/read_kernel.h"
#include "corpora/common/gpu.h"
#include "engine/hip/device_hasher.h"

namespace {

using namespace lockstep::corpus;
using lockstep::Bytes;
using lockstep::Hash;
using lockstep::trace::page_size;

constexpr int rounds = 100;

std::vector<char> terminated(const std::string& text) {
  return {text.c_str(), text.c_str() + text.size() + 1};
}

/// The first round is not timed.
double microseconds(CUfunction kernel, uint64_t blocks, void** parameters) {
  std::chrono::steady_clock::time_point start;
  for (int round = 0; round <= rounds; ++round) {
    if (round == 1) start = std::chrono::steady_clock::now();
    CU(cuLaunchKernel, kernel, blocks, 1, 1, 256, 1, 1, 0, nullptr, parameters, nullptr);
    CU(cuStreamSynchronize, nullptr);
  }
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / rounds;
}

void measure(const std::string& ptx, uint64_t size) {
  const Context context(Context::Kind::primary);
  const Module hashing(terminated(ptx));
  const Module reading(
      terminated(std::string(".version 6.0\n.target sm_52\n.address_size 64\n") + read_kernel));

  Bytes bytes(size);
  std::mt19937_64 random;
  for (uint64_t at = 0; at < size; at += sizeof(uint64_t)) lockstep::store(&bytes[at], uint64_t{random()});
  Buffer memory(size);
  CU(cuMemcpyHtoD, memory.address, bytes.data(), size);
  const lockstep::engine::hip::DeviceRun run{memory.address, size};
  Buffer runs(sizeof run);
  CU(cuMemcpyHtoD, runs.address, &run, sizeof run);
  std::vector<Hash> hashes(size / page_size);
  Buffer results(hashes.size() * sizeof(Hash));

  uint32_t count = 1;
  void* parameters[] = {&runs.address, &count, &results.address};
  const double hash_time = microseconds(hashing.kernel("hash_pages"), hashes.size(), parameters);
  void* source = &memory.address;
  const double read_time = microseconds(reading.kernel("read"), size / 16384, &source);

  CU(cuMemcpyDtoH, hashes.data(), results.address, hashes.size() * sizeof(Hash));
  for (size_t page = 0; page < hashes.size(); ++page) {
    if (hashes[page] != lockstep::trace::hash_page(lockstep::trace::page_of(bytes, page)))
      throw std::runtime_error("the hash of page " + std::to_string(page) + " is wrong");
  }
  std::printf("%.1f %.1f\n", hash_time, read_time);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) throw std::runtime_error("usage: hip_hash_speed PTX MIB");
  driver = open_driver();
  measure(std::string(lockstep::as_text(lockstep::read_file(words[1]))), std::stoull(words[2]) << 20);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
