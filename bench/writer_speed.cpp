// Times the trace writer beside plain zstd on the same pages and cores. Each line is a kind of data, its
// bytes, a way of compressing, and the seconds and bytes of one run.
//
//   writer_speed FOLDER RUNS [TRACE]    TRACE adds its own pages as one more kind

#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/os/large_buffer.h"
#include "base/thread_pool.h"
#include "image/float_format.h"
#include "trace/reader.h"
#include "trace/storage/compression.h"
#include "trace/writer.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using trace::page_size;

constexpr size_t pages_per_core = 512;

/// Fills the page with this number.
using Fill = std::function<void(size_t, MutableByteView)>;

/// Close to normally distributed, and much quicker to draw.
float noise(std::mt19937_64& random) {
  const uint64_t bits = random();
  float sum = 0;
  for (int shift = 0; shift < 64; shift += 16) sum += static_cast<int16_t>(bits >> shift);
  return sum / 37837;
}

/// RGBA16F, 2048 texels wide: shading, edges, and a little grain.
void fill_picture(size_t number, MutableByteView page) {
  std::mt19937_64 random(number);
  for (size_t texel = 0; texel < page_size / 8; ++texel) {
    const size_t row = number * 4 + texel / 2048;
    const auto x = static_cast<float>(texel % 2048);
    const auto y = static_cast<float>(row);
    const float shade = 0.55F + 0.45F * std::sin(x / 97 + y / 61);
    const auto tile = static_cast<uint32_t>(x + y / 3) / 83 * 2654435761U;
    for (size_t channel = 0; channel < 4; ++channel) {
      const float colour = static_cast<float>((tile >> 8 * channel & 255) + 16) / 128;
      const float value = channel == 3 ? 1 : colour * shade * (1 + 0.004F * noise(random));
      store(&page[texel * 8 + channel * 2], image::to_half(value));
    }
  }
}

/// 32 channels of f16 after a ReLU. Neighbouring pixels are alike.
void fill_activations(size_t number, MutableByteView page) {
  std::mt19937_64 random(number);
  std::vector<float> channels(32);
  for (float& value : channels) value = noise(random);
  for (size_t at = 0; at < page_size / 2; ++at) {
    float& value = channels[at % channels.size()];
    value = 0.95F * value + 0.3F * noise(random);
    store(&page[at * 2], image::to_half(std::max(value, 0.F)));
  }
}

void fill_weights(size_t number, MutableByteView page) {
  std::mt19937_64 random(number);
  for (size_t at = 0; at < page_size; at += 4) store(&page[at], 0.02F * noise(random));
}

void fill_random(size_t number, MutableByteView page) {
  std::mt19937_64 random(number);
  for (size_t at = 0; at < page_size; at += 8) store(&page[at], random());
}

struct Pages {
  Pages(size_t count, const Fill& fill) : memory(count * page_size), hashes(count) {
    ThreadPool().for_each(count, [&](size_t number) {
      const MutableByteView page = memory.view().subspan(number * page_size, page_size);
      fill(number, page);
      hashes[number] = trace::hash_page(page);
    });
  }

  LargeBuffer memory;
  std::vector<Hash> hashes;
};

/// As the recorder uses it: the GPU has given the hashes, which the writer checks.
uint64_t with_writer(const Pages& pages, const fs::path& path) {
  trace::Writer writer(path, {});
  for (size_t i = 0; i < pages.hashes.size(); ++i)
    writer.lend_page(pages.hashes[i], trace::page_of(pages.memory.view(), i));
  writer.finish({});
  return fs::file_size(path);
}

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) fail("zstd: {}", ZSTD_getErrorName(result));
  return result;
}

using Context = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;

/// Each thread compresses page by page, and appends a batch at a time, in any order. No path, no file.
uint64_t with_zstd_by_pages(const Pages& pages, const fs::path& path) {
  constexpr size_t batch = 8;
  std::optional<File> file;
  if (!path.empty()) file.emplace(File::create(path));
  std::mutex mutex;
  uint64_t total = 0;
  std::atomic<size_t> next = 0;
  ThreadPool().for_each(core_count(), [&](size_t) {
    const Context context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    Bytes out(batch * ZSTD_compressBound(page_size));
    for (size_t first = 0; (first = next.fetch_add(batch)) < pages.hashes.size();) {
      size_t size = 0;
      for (size_t i = first; i < std::min(first + batch, pages.hashes.size()); ++i) {
        size += checked(ZSTD_compressCCtx(context.get(), &out[size], out.size() - size,
                                          pages.memory.data() + i * page_size, page_size, trace::zstd_level));
      }
      const std::lock_guard lock(mutex);
      if (file) file->append(ByteView(out).first(size));
      total += size;
    }
  });
  return total;
}

/// What `zstd -T0` does: one stream, on the library's own threads.
uint64_t with_zstd_stream(const Pages& pages, const fs::path& path) {
  File file = File::create(path);
  const Context context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, trace::zstd_level));
  checked(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_nbWorkers, static_cast<int>(core_count())));
  Bytes out(1 << 20);
  ZSTD_inBuffer input{pages.memory.data(), pages.memory.size(), 0};
  for (size_t left = 1; left != 0;) {
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    left = checked(ZSTD_compressStream2(context.get(), &output, &input, ZSTD_e_end));
    file.append(ByteView(out).first(output.pos));
  }
  return file.size();
}

/// Making a page takes longer than compressing it, so one core's share is repeated, with a word changed.
/// That is further apart than zstd looks.
Pages repeated(const Fill& fill) {
  const Pages share(pages_per_core, fill);
  return {pages_per_core * core_count(), [&](size_t number, MutableByteView page) {
            std::ranges::copy(trace::page_of(share.memory.view(), number % pages_per_core), page.begin());
            store(page.data(), number);
          }};
}

void measure(const char* kind, const Pages& pages, const fs::path& path, int runs) {
  const auto time = [&](const char* way, auto compress, const fs::path& into) {
    const auto start = std::chrono::steady_clock::now();
    const uint64_t size = compress(pages, into);
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    fmt::print("{}\t{}\t{}\t{}\t{}\n", kind, pages.memory.size(), way, spent.count(), size);
    std::fflush(stdout);
    fs::remove(path);
  };
  for (int run = 0; run < runs; ++run) {
    time("writer", with_writer, path);
    time("pages", with_zstd_by_pages, path);
    time("stream", with_zstd_stream, path);
    time("unwritten", with_zstd_by_pages, {});
  }
}

void measure_all(const fs::path& path, int runs, const char* trace_path) {
  measure("f16 pictures", repeated(fill_picture), path, runs);
  measure("f16 activations", repeated(fill_activations), path, runs);
  measure("f32 weights", repeated(fill_weights), path, runs);
  measure("random bytes", repeated(fill_random), path, runs);
  if (trace_path == nullptr) return;
  const trace::Reader reader(trace_path);
  const std::vector<trace::PageEntry>& stored = reader.index().pages;
  if (stored.empty()) fail("{} has no pages", trace_path);
  const auto fill = [&](size_t number, MutableByteView page) {
    reader.read_page(
        stored[number * std::max<size_t>(1, stored.size() / pages_per_core) % stored.size()].hash, page);
  };
  measure("recorded pages", repeated(fill), path, runs);
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  try {
    if (argc != 3 && argc != 4) lockstep::fail("usage: writer_speed FOLDER RUNS [TRACE]");
    lockstep::measure_all(std::filesystem::path(argv[1]) / "written", std::stoi(argv[2]), argv[3]);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
