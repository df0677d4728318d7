// How pages are filtered, and how they get through the writer.

#include <algorithm>
#include <chrono>
#include <future>
#include <iterator>
#include <memory>
#include <random>
#include <thread>

#include "base/vector_level.h"
#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"
#include "trace/check.h"
#include "trace/storage/compression.h"
#include "trace/storage/sparse_page.h"

using namespace lockstep;
using namespace lockstep::trace;
using test::contains;
using test::TraceBuilder;
using Layout = PageFilter::Layout;

namespace {

Bytes noise(uint32_t seed, size_t size = page_size) {
  std::mt19937 random(seed);
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = random();
  return bytes;
}

/// Each byte is close to the one a texel before it, and to no other.
Bytes picture(size_t texel_bytes) {
  Bytes page = noise(1);
  for (size_t at = texel_bytes; at < page_size; ++at) page[at] = page[at - texel_bytes] + page[at] % 2;
  return page;
}

/// As trace/README.md words it.
Bytes decode_by_the_book(PageFilter filter, const Bytes& p) {
  const size_t d = filter.distance;
  const size_t n = filter.layout == Layout::sparse_planes ? std::max<size_t>(4, d) : 4;
  Bytes page(page_size);
  for (size_t i = 0; i < page_size; ++i) page[i] = p[i % 4 * 16384 + i % n / 4 * (65536 / n) + i / n];
  for (size_t i = d; d > 0 && i < page_size; ++i) page[i] += page[i - d];
  return page;
}

Bytes expand_by_the_book(const Bytes& encoded) {
  Bytes level(encoded.begin(), encoded.begin() + 1024);
  size_t next = level.size();
  while (level.size() < page_size) {
    Bytes wider(level.size() * 8);
    for (size_t i = 0; i < wider.size(); ++i)
      wider[i] = (level[i / 8] >> i % 8 & 1) != 0 ? encoded.at(next++) : 0;
    level = wider;
  }
  CHECK(next == encoded.size());
  return level;
}

Bytes without_zeros(const Bytes& filtered) {
  const SparsePage sparse(filtered);
  Bytes encoded(sparse.masks().begin(), sparse.masks().end());
  std::ranges::copy(sparse.values(), std::back_inserter(encoded));
  return encoded;
}

uint32_t oldest_reader(const std::filesystem::path& path) {
  return load<uint32_t>(&read_file(path)[12]);
}

}  // namespace

TEST_CASE("every filter is what the format says") {
  std::vector<PageFilter> filters;
  for (const uint8_t distance : {0, 1, 2, 3, 4, 8, 16, 32, 64, 255})
    filters.push_back({Layout::planes, distance});
  for (const uint8_t distance : {0, 2, 4, 8, 16, 32, 64})
    filters.push_back({Layout::sparse_planes, distance});
  const Bytes page = noise(2);
  for (const PageFilter filter : filters) {
    CAPTURE(filter.layout, filter.distance);
    Bytes filtered(page_size);
    Bytes back(page_size);
    apply_filter(filter, page, filtered);
    undo_filter(filter, filtered, back);
    CHECK(decode_by_the_book(filter, filtered) == page);
    CHECK(back == page);
  }
}

TEST_CASE("zeros are left out as the format says, on every processor") {
  for (const VectorLevel level : {VectorLevel::baseline, best_vector_level()}) {
    limit_vector_level(level);
    for (const int kept_of_256 : {0, 1, 100, 256}) {
      CAPTURE(level, kept_of_256);
      Bytes page = noise(6);
      for (uint8_t& byte : page) byte = byte < kept_of_256 ? byte | 1 : 0;
      Bytes encoded = without_zeros(page);
      CHECK(expand_by_the_book(encoded) == page);
      Bytes back(page_size, 0xee);
      SparsePage::expand(encoded, back);
      CHECK(back == page);

      CHECK_THROWS_WITH(SparsePage::expand(Bytes(encoded.begin(), encoded.end() - 1), back),
                        contains("its masks"));
      encoded.push_back(1);
      CHECK_THROWS_WITH(SparsePage::expand(encoded, back), contains("more bytes than its masks"));
    }
  }
}

TEST_CASE("a page comes back though its sample misleads") {
  Bytes page = noise(7);
  const Bytes smooth = picture(8);
  for (size_t start = 0; start < page_size; start += 8192) std::copy_n(&smooth[start], 512, &page[start]);
  REQUIRE(choose_filter(page).layout == Layout::sparse_planes);
  Bytes back(page_size);
  decompress_page(compress_page({}, page), back);
  CHECK(back == page);
}

TEST_CASE("a filter that the format lacks is refused") {
  Bytes payload = compress_page({}, picture(8));
  Bytes page(page_size);
  for (const uint8_t distance : {5, 12, 128}) {
    payload[17] = distance;
    CHECK_THROWS_WITH(decompress_page(payload, page), contains("has texels of"));
  }
  payload[16] = 3;
  CHECK_THROWS_WITH(decompress_page(payload, page), contains("unknown layout 3"));
}

TEST_CASE("the size of a texel is found, and noise is left alone") {
  for (const size_t size : {2, 4, 8, 16, 32, 64}) {
    const PageFilter filter = choose_filter(picture(size));
    CHECK(filter.distance == size);
    CHECK(filter.layout == Layout::sparse_planes);
  }
  CHECK(choose_filter(noise(3)).layout == Layout::plain);
}

TEST_CASE("pages of any layout shut old readers out, in a copy too") {
  for (const Bytes& page : {noise(8), picture(8)}) {
    TraceBuilder first;
    const Hash hash = first.writer().put_blob(page).pages.at(0);
    const std::filesystem::path path = first.finish();
    CHECK(oldest_reader(path) == format_version);
    TraceBuilder copy;
    copy.writer().put_stored_page(Reader(path).stored_page(hash));
    CHECK(oldest_reader(copy.finish()) == format_version);
  }
}

TEST_CASE("a lent page may be overwritten once the writer says so") {
  // Whole batches and a part of one, and a short page.
  constexpr size_t size = 20 * page_size + 100;
  TraceBuilder builder;
  Bytes ring(size);
  std::vector<Blob> blobs;
  for (uint32_t round = 0; round < 3; ++round) {
    std::ranges::copy(noise(round, size), ring.begin());
    Blob& blob = blobs.emplace_back(Blob{size, {}});
    for (size_t i = 0; i < page_count(size); ++i)
      builder.writer().lend_page(blob.pages.emplace_back(hash_page(page_of(ring, i))), page_of(ring, i));
    const auto written = std::make_shared<std::promise<void>>();
    builder.writer().when_written([written] { written->set_value(); });
    written->get_future().wait();
  }
  const Reader reader(builder.finish());
  CHECK(check(reader).health == Health::sound);
  for (uint32_t round = 0; round < 3; ++round) CHECK(reader.read_blob(blobs[round]) == noise(round, size));
}

TEST_CASE("a failure reaches a lender that only flushes, and its pages are not called written") {
  const Bytes page = noise(4);
  bool was_written = false;
  {
    TraceBuilder builder;
    builder.writer().lend_page(Hash{1, 2}, page);
    const auto keep_flushing = [&] {
      // More jobs than may run ahead of the file, so that some are waiting when it fails.
      for (int job = 0; job < 100; ++job) builder.writer().when_written([&] { was_written = true; });
      for (int attempt = 0; attempt < 30'000; ++attempt) {
        builder.writer().flush();
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    };
    CHECK_THROWS_WITH(keep_flushing(), contains("a page changed"));
  }
  CHECK_FALSE(was_written);
}

TEST_CASE("hashes are the same on every processor") {
  const Bytes bytes = noise(5);
  const auto hashes = [&](VectorLevel level) {
    limit_vector_level(level);
    std::vector<uint64_t> all;
    for (const size_t size : {0, 16, 240, 241, 1025, 65535}) {
      const ByteView part = ByteView(bytes).last(size);
      all.insert(all.end(), {hash128(part).low, hash128(part).high, hash64(part), hash64(part, 7)});
    }
    return all;
  };
  const std::vector<uint64_t> baseline = hashes(VectorLevel::baseline);
  CHECK(hashes(best_vector_level()) == baseline);
}
