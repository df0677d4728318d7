#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "engine/cpu_driver/refusal.h"

namespace lockstep::engine::cpu::libcuda {

/// Objects that the program names by opaque pointers, which are checked before they are followed.
template <class Handle, class T>
class HandleTable {
 public:
  Handle add(T object) {
    auto owned = std::make_unique<T>(std::move(object));
    const auto handle = reinterpret_cast<Handle>(owned.get());
    objects_.emplace(handle, std::move(owned));
    return handle;
  }

  T* find(Handle handle) const {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second.get();
  }

  T& at(Handle handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) const {
    T* object = find(handle);
    if (object == nullptr) throw Refusal(otherwise);
    return *object;
  }

  void remove(Handle handle) { require(objects_.erase(handle) != 0, CUDA_ERROR_INVALID_HANDLE); }

  std::vector<Handle> owned_by(CUcontext context) const {
    std::vector<Handle> handles;
    for (const auto& [handle, object] : objects_) {
      if (object->context == context) handles.push_back(handle);
    }
    return handles;
  }

 private:
  std::unordered_map<Handle, std::unique_ptr<T>> objects_;
};

}  // namespace lockstep::engine::cpu::libcuda
