#pragma once

#include <utility>

namespace lockstep {

/// A GPU library's handle, given back on destruction. Errors are ignored then: after a fault all calls fail.
template <class Handle, class Result>
class OwnedHandle {
 public:
  using Release = Result (*)(Handle);

  OwnedHandle() = default;
  /// `release` is in a table of functions that outlives this object. If it is null by then, nothing is
  /// called.
  OwnedHandle(Handle handle, const Release& release) : handle_(handle), release_(&release) {}
  OwnedHandle(OwnedHandle&& other) noexcept { swap(other); }
  OwnedHandle& operator=(OwnedHandle&& other) noexcept {
    OwnedHandle(std::move(other)).swap(*this);
    return *this;
  }
  ~OwnedHandle() {
    if (release_ != nullptr && *release_ != nullptr) (*release_)(handle_);
  }

  Handle get() const { return handle_; }

 private:
  void swap(OwnedHandle& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(release_, other.release_);
  }

  Handle handle_{};
  const Release* release_ = nullptr;
};

/// Owns the handle that `create(&handle)` makes.
template <class Handle, class Result, class Create>
OwnedHandle<Handle, Result> own(Result (*const& release)(Handle), const Create& create) {
  Handle handle{};
  create(&handle);
  return {handle, release};
}

}  // namespace lockstep
