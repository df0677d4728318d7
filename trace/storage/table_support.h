#pragma once

// What the encoders and decoders of tables share.

#include <trace_generated.h>

#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "base/limits.h"
#include "trace/metadata.h"

namespace lockstep::trace::tables {

using Builder = flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

template <class Root>
Bytes finish(Builder& builder, Offset<Root> root) {
  builder.Finish(root);
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

/// Entries may share one long string or list, so a small table could decode to any size. This limits what
/// is copied out of a table; take() charges the one that the calling thread opened last.
class CopyBudget {
 public:
  explicit CopyBudget(uint64_t bytes) : left_(bytes), outer_(std::exchange(innermost_, this)) {}
  CopyBudget(const CopyBudget&) = delete;
  CopyBudget& operator=(const CopyBudget&) = delete;
  ~CopyBudget() { innermost_ = outer_; }

  static void take(uint64_t bytes) {
    if (bytes > innermost_->left_) fail("a table repeats more than {} MiB", limits::repeated_bytes >> 20);
    innermost_->left_ -= bytes;
  }

 private:
  static inline thread_local CopyBudget* innermost_ = nullptr;

  uint64_t left_;
  CopyBudget* outer_;
};

/// A verified table. It is read only while this lives.
template <class Root>
class Opened {
 public:
  explicit Opened(ByteView table) : budget_(table.size() + limits::repeated_bytes) {
    flatbuffers::Verifier verifier(table.data(), table.size());
    if (!verifier.VerifyBuffer<Root>(nullptr)) fail("a table is malformed");
    root_ = flatbuffers::GetRoot<Root>(table.data());
  }

  const Root& root() const { return *root_; }

 private:
  CopyBudget budget_;
  const Root* root_ = nullptr;
};

/// Writes a vector of our structs as one of the schema's, which have the same bytes.
template <class Stored, class Ours>
auto write_structs(Builder& builder, const std::vector<Ours>& items) {
  static_assert(sizeof(Stored) == sizeof(Ours) && std::has_unique_object_representations_v<Ours>);
  Stored* stored = nullptr;
  const auto offset = builder.CreateUninitializedVectorOfStructs(items.size(), &stored);
  if (!items.empty()) std::memcpy(static_cast<void*>(stored), items.data(), items.size() * sizeof(Ours));
  return offset;
}

/// Copies bytewise, since the verifier does not promise that elements are aligned.
template <class Ours, class Stored>
std::vector<Ours> read_vector(const flatbuffers::Vector<Stored>* stored) {
  static_assert(sizeof(std::remove_pointer_t<Stored>) == sizeof(Ours));
  if (stored == nullptr || stored->size() == 0) return {};
  CopyBudget::take(stored->size() * sizeof(Ours));
  std::vector<Ours> items(stored->size());
  std::memcpy(static_cast<void*>(items.data()), stored->Data(), items.size() * sizeof(Ours));
  return items;
}

inline std::string read(const flatbuffers::String* text) {
  if (text == nullptr) return {};
  // Each result of a step has a copy of its kernel's name.
  if (text->size() > limits::name_bytes)
    fail("a name has {} bytes, and may have {} KiB", text->size(), limits::name_bytes >> 10);
  CopyBudget::take(text->size());
  return text->str();
}

/// Our enums list the same values in the same order as the schema's.
template <class Ours, class Stored>
Ours read_enum(Stored value) {
  if (value > Stored::MAX) fail("a table holds the unknown code {}", static_cast<unsigned>(value));
  return static_cast<Ours>(value);
}

Offset<fb::Totals> write_totals(Builder& builder, const Totals& totals);
Totals read_totals(const fb::Totals& totals);

}  // namespace lockstep::trace::tables
