#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "capture/channel.h"
#include "capture/message.h"
#include "capture/recorder/held_events.h"
#include "capture/recorder/record.h"
#include "trace/writer.h"

namespace lockstep::capture {

/// Whose goldens a driver gives. `library` is its file, with links resolved. A translation layer may copy
/// NVIDIA's device names, so the name alone proves nothing; in doubt the origin is `other`.
trace::Origin origin_of(const std::filesystem::path& library, const std::string& device_name);

/// The recorder's end of the Channel: moves what the program sends into the trace.
class Receiver {
 public:
  /// `driver` is the file of the real driver.
  Receiver(Channel& channel, trace::Writer& writer, const Options& options, std::filesystem::path driver);

  /// Takes what has arrived, and says whether there was anything.
  bool receive();
  /// Call once the process is gone. Takes the calls behind one that a dying thread left half written, and
  /// writes the steps that still await their sweep.
  void receive_remains();

  /// Tells the user, unless the same text was told before.
  void warn(const std::string& text);

  const trace::Device& device() const { return device_; }
  /// Why the interposer gave up; empty if it did not.
  const std::string& stop_reason() const { return stop_reason_; }
  /// Whether the driver has refused cuGetExportTable, without which the CUDA runtime cannot start.
  bool export_table_refused() const { return export_table_refused_; }
  bool holds_steps() const { return held_.is_holding(); }
  /// Whether pages in the ring are on their way to the file, so that the program may be waiting for room.
  bool awaits_disk() const { return channel_.pages_read != slots_returning_; }
  std::vector<CallId> calls_in_flight() const;
  std::string call_name(CallId id) const;

 private:
  bool receive_calls();
  bool receive_messages();
  void flush();
  /// Flushes the steps so far now and then, so that a full disk loses few of them.
  void secure_steps();
  void handle(EventMessage& message);
  void handle(const Pages& pages);
  void handle(const BlobPart& part);
  void handle(const VariableQuery& query);
  void handle(const LayoutQuery& query);
  void handle(const trace::Device& device);
  void handle(const Warning& warning) { warn(warning.text); }
  void handle(const Stop& stop) { stop_reason_ = stop.reason; }
  void handle(const HoldEvents& order) { order.holds ? held_.hold() : held_.release(); }

  ByteView next_slots(uint64_t count) const;
  /// The writer compresses `page`, in the next slot, where it lies.
  void lend_slot(const Hash& hash, ByteView page);
  /// Gives the slots lent so far back to the program, once their pages are in the file.
  void return_slots();
  trace::Blob take_blob(BlobId id);

  Channel& channel_;
  trace::Writer& writer_;
  const Options& options_;
  std::filesystem::path driver_;

  HeldEvents held_{writer_};
  Bytes unparsed_;
  trace::Call call_;
  std::unordered_map<BlobId, trace::Blob> blobs_;
  Bytes image_;
  /// Kernels' parameters, by the hash of the image and the kernel's name, once a LayoutQuery has asked.
  std::map<Hash, std::map<std::string, std::vector<trace::Parameter>>> layouts_;
  std::set<std::string> warned_;
  trace::Device device_;
  std::string stop_reason_;
  bool export_table_refused_ = false;
  std::chrono::steady_clock::time_point flushed_ = std::chrono::steady_clock::now();
  uint64_t slots_lent_ = 0;
  uint64_t slots_returning_ = 0;
  uint64_t steps_flushed_ = 0;
  uint64_t pages_flushed_ = 0;
};

}  // namespace lockstep::capture
