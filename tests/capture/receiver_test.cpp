// The recorder's end of the page ring, with the test in the program's place.

#include "capture/recorder/receiver.h"

#include <chrono>
#include <future>
#include <thread>

#include "tests/support/catch.h"
#include "tests/support/trace_builder.h"
#include "trace/reader.h"

using namespace lockstep;
using namespace lockstep::capture;
using trace::page_size;

namespace {

struct Ring {
  static constexpr uint64_t batch = Channel::page_slots / 8;

  /// Sends a batch of which only the first page is not zeros, and returns that one's hash.
  Hash send_batch() {
    uint8_t* const page = channel.pages[sent % Channel::page_slots];
    sent += batch;
    store(page, sent);
    Bytes encoded(sizeof(uint64_t));
    encode(Message{BlobPart{1, batch * page_size}}, encoded);
    store<uint64_t>(encoded.data(), encoded.size() - sizeof(uint64_t));
    std::memcpy(channel.messages + channel.message_bytes_written, encoded.data(), encoded.size());
    channel.message_bytes_written += encoded.size();
    receiver.receive();
    return trace::hash_page({page, page_size});
  }

  bool slots_come_back(uint64_t count) const {
    for (int attempt = 0; attempt < 30'000 && channel.pages_read < count; ++attempt)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return channel.pages_read >= count;
  }

  SharedMemory memory = SharedMemory::create(sizeof(Channel));
  Channel& channel = *new (memory.data()) Channel;
  test::TraceBuilder builder;
  Options options;
  Receiver receiver{channel, builder.writer(), options, {}};
  uint64_t sent = 0;
};

}  // namespace

TEST_CASE("slots are kept while the disk stalls, and come back though few pages are new") {
  Ring ring;
  std::vector<Hash> hashes;
  {
    std::promise<void> stall;  // Ends with this scope.
    ring.builder.writer().when_written([ended = stall.get_future().share()] { ended.wait(); });
    CHECK_FALSE(ring.receiver.awaits_disk());
    while (ring.sent < Channel::page_slots) hashes.push_back(ring.send_batch());
    CHECK(ring.channel.pages_read == 0);
    CHECK(ring.receiver.awaits_disk());
  }
  while (ring.sent < 2 * Channel::page_slots) {
    REQUIRE(ring.slots_come_back(ring.sent + Ring::batch - Channel::page_slots));
    hashes.push_back(ring.send_batch());
  }
  REQUIRE(ring.slots_come_back(ring.sent));
  CHECK_FALSE(ring.receiver.awaits_disk());

  const trace::Reader reader(ring.builder.finish());
  Bytes start(sizeof(uint64_t));
  for (size_t i = 0; i < hashes.size(); ++i) {
    reader.read_page(hashes[i], start);
    CHECK(load<uint64_t>(start.data()) == (i + 1) * Ring::batch);
  }
}
