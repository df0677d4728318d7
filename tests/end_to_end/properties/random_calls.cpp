// Makes random driver calls, and does the same to a model of memory on the host, which shares no code with
// the recorder or an engine. LOCKSTEP_SEED picks the calls and the number of threads. Each thread has its own
// memory, but they take over each other's freed addresses.
//
// With LOCKSTEP_JOURNAL=FOLDER, each thread writes a file there, named by the size that it gives
// cuMemAllocHost. For each step it holds a line, "OPERATION CHANGED SIZE AMOUNT", then SIZE bytes: the whole
// target after the step, or what was read back.

#include <array>
#include <fstream>
#include <list>
#include <optional>
#include <string>

#include "tests/end_to_end/programs/support/concurrent.h"
#include "tests/end_to_end/properties/random.h"

namespace {

using Bytes = std::vector<uint8_t>;

constexpr size_t largest_buffer = 200000;  // Over three pages.
constexpr size_t variable_size = 1000;
constexpr size_t table_slots = 8;
constexpr unsigned linked_words = 16;

constexpr const char* kernels = R"(
.visible .global .align 4 .b8 variable[1000];

// One packed block: {u32 factor, u32 stride, u64 words}. Scatters over pages.
.visible .entry scale(.param .align 8 .b8 block[16]) {
  .reg .u32 i, b, v, factor, stride; .reg .u64 p;
  ld.param.u32 factor, [block]; ld.param.u32 stride, [block+4]; ld.param.u64 p, [block+8];
  mov.u32 i, %tid.x; mov.u32 b, %ctaid.x; mad.lo.u32 i, b, 8, i; mad.wide.u32 p, i, stride, p;
  ld.global.u32 v, [p]; mad.lo.u32 v, v, factor, i; st.global.u32 [p], v;
  ret;
}
// Keeps a pointer in memory. It is given the end of the words, which may be the end of their buffer.
.visible .entry link(.param .u64 slot, .param .u64 end) {
  .reg .u64 s, e;
  ld.param.u64 s, [slot]; ld.param.u64 e, [end]; sub.u64 e, e, 64; st.global.u64 [s], e;
  ret;
}
.visible .entry follow(.param .u64 slot) {
  .reg .u32 i, v; .reg .u64 s, p;
  ld.param.u64 s, [slot]; ld.global.u64 p, [s]; mov.u32 i, %tid.x; mad.wide.u32 p, i, 4, p;
  ld.global.u32 v, [p]; not.b32 v, v; st.global.u32 [p], v;
  ret;
}
.visible .entry paint(.param .u64 surface, .param .u32 row, .param .u32 value) {
  .reg .u32 x, y, v; .reg .u64 s;
  ld.param.u64 s, [surface]; ld.param.u32 y, [row]; ld.param.u32 v, [value];
  mov.u32 x, %tid.x; add.u32 v, v, x; shl.b32 x, x, 2; sust.b.2d.b32.trap [s, {x, y}], {v};
  ret;
})";

/// A buffer, a variable, an array or a block on the host, with what it should hold.
struct Memory {
  Bytes model;
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
  CUdeviceptr address = 0;
  CUarray array = nullptr;
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  size_t texel = 0;
  bool from_pool = false;

  uint32_t word(size_t at) const {
    uint32_t value = 0;
    std::memcpy(&value, &model.at(at), sizeof value);
    return value;
  }
  template <class Value>
  void put(size_t at, Value value) {
    std::memcpy(&model.at(at), &value, sizeof value);
  }
};

struct Extent {
  size_t width = 0;  ///< In bytes.
  size_t height = 1;
  size_t depth = 1;
};

/// One side of a copy.
struct Box {
  Memory* memory = nullptr;
  size_t base = 0;
  size_t x = 0, y = 0, z = 0;
  size_t pitch = 0;
  size_t rows = 1;

  uint8_t* row(size_t row, size_t slice) const {
    return &memory->model.at(base + ((z + slice) * rows + y + row) * pitch + x);
  }
};

class Walk {
 public:
  Walk(uint64_t seed, unsigned thread) : random_(3 * seed + thread), module_(load(kernels)) {
    const size_t pinned_size = largest_buffer + thread;
    if (const char* folder = std::getenv("LOCKSTEP_JOURNAL"))
      journal_.open(std::string(folder) + "/" + std::to_string(pinned_size), std::ios::binary);
    CU(cuMemAllocHost, reinterpret_cast<void**>(&pinned_), pinned_size);
    table_ = {.model = Bytes(8 * table_slots), .address = allocate(2 * table_slots)};
    memories_.push_back({.model = Bytes(variable_size)});
    CU(cuModuleGetGlobal, &memories_.back().address, nullptr, module_, "variable");
  }

  void run(unsigned moves) {
    using Move = void (Walk::*)();
    constexpr Move all[] = {&Walk::new_buffer, &Walk::new_array, &Walk::release,       &Walk::switch_stream,
                            &Walk::copy_row,   &Walk::copy_row,  &Walk::copy_box,      &Walk::copy_box,
                            &Walk::copy_box,   &Walk::fill,      &Walk::fill,          &Walk::launch_add,
                            &Walk::scale,      &Walk::paint,     &Walk::store_pointer, &Walk::follow_pointer};
    new_buffer();
    new_array();
    for (unsigned move = 0; move < moves; ++move) (this->*all[random_.below(std::size(all))])();
    launch_add();
    for (Memory& memory : memories_) read_whole(memory);
    read_whole(table_);
    CU(cuMemFreeHost, pinned_);
  }

 private:
  // Resources. The recorder makes new memory zeros.

  void new_buffer() {
    constexpr size_t sizes[] = {65535, 65536, 65537, 131072, largest_buffer};
    Memory buffer{.from_pool = random_.one_in(4)};
    size_t size = random_.one_in(2) ? sizes[random_.below(std::size(sizes))] : random_.size(largest_buffer);
    if (buffer.from_pool) {
      CU(cuMemAllocAsync, &buffer.address, size, stream_);
    } else if (random_.one_in(4)) {
      const size_t rows = random_.size(100);
      CU(cuMemAllocPitch, &buffer.address, &size, random_.size(1000), rows, 4);
      size *= rows;
    } else {
      CU(cuMemAlloc, &buffer.address, size);
    }
    buffer.model.resize(size);
    adopt(buffer);
  }

  void new_array() {
    constexpr std::pair<CUarray_format, size_t> formats[] = {
        {CU_AD_FORMAT_UNSIGNED_INT8, 1}, {CU_AD_FORMAT_HALF, 2}, {CU_AD_FORMAT_UNSIGNED_INT32, 4}};
    const auto [format, bytes] = formats[random_.below(3)];
    Memory array{.type = CU_MEMORYTYPE_ARRAY};
    array.shape = {1 + random_.below(80),  1 + random_.below(40),    0, format,
                   1U << random_.below(3), CUDA_ARRAY3D_SURFACE_LDST};
    if (random_.one_in(3)) array.shape.Height = 0;
    if (random_.one_in(3)) array.shape.Depth = 1 + random_.below(3);
    if (array.shape.Depth != 0 && (array.shape.Height == 0 || random_.one_in(2)))
      array.shape.Flags |= CUDA_ARRAY3D_LAYERED;
    array.texel = bytes * array.shape.NumChannels;
    const Extent extent = extent_of(array);
    array.model.resize(extent.width * extent.height * extent.depth);
    CU(cuArray3DCreate, &array.array, &array.shape);
    adopt(array);
  }

  void adopt(const Memory& memory) {
    memories_.push_back(memory);
    if (!random_.one_in(4)) copy_whole(memories_.back(), true);
  }

  /// Pointers to it stay in the table, and dangle.
  void release() {
    if (memories_.size() < 4) return;
    const auto gone = std::next(memories_.begin(), 1 + random_.below(memories_.size() - 1));
    CU(cuStreamSynchronize, stream_);
    if (gone->array != nullptr) {
      CU(cuArrayDestroy, gone->array);
    } else if (gone->from_pool) {
      CU(cuMemFreeAsync, gone->address, stream_);
    } else {
      CU(cuMemFree, gone->address);
    }
    std::ranges::replace(linked_, &*gone, nullptr);
    memories_.erase(gone);
  }

  void switch_stream() {
    CU(cuStreamSynchronize, stream_);
    if (stream_ != nullptr) CU(cuStreamDestroy, stream_);
    stream_ = random_.one_in(3) ? nullptr : create_stream();
  }

  template <class Suits>
  Memory* pick(Suits suits) {
    std::vector<Memory*> found;
    for (Memory& memory : memories_) {
      if (suits(memory)) found.push_back(&memory);
    }
    return found.empty() ? nullptr : found[random_.below(found.size())];
  }

  /// There always is one: the variable.
  Memory& linear(size_t least) {
    return *pick(
        [&](const Memory& memory) { return memory.array == nullptr && memory.model.size() >= least; });
  }

  /// An aligned place for `size` bytes, often at the very end.
  size_t place(const Memory& memory, size_t size, size_t alignment) {
    const size_t last = (memory.model.size() - size) / alignment;
    return alignment * (random_.one_in(4) ? last : random_.below(last + 1));
  }

  static Extent extent_of(const Memory& array) {
    return {array.shape.Width * array.texel, std::max<size_t>(array.shape.Height, 1),
            std::max<size_t>(array.shape.Depth, 1)};
  }

  /// `change` does to the model what a step has just done to `target`.
  template <class Change>
  void note(const char* operation, Memory& target, Change change, uint32_t amount = 0) {
    const Bytes before = target.model;
    change();
    write(operation, before != target.model, target.model, amount);
  }

  void write(const char* operation, bool changed, const Bytes& bytes, uint32_t amount = 0) {
    journal_ << operation << ' ' << changed << ' ' << bytes.size() << ' ' << amount << '\n';
    journal_.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  }

  // Copies

  /// Real memory on the host, pinned or not, that starts as `host` does.
  uint8_t* stage(const Memory& host) {
    pageable_ = host.model;
    if (host.model.size() > largest_buffer || random_.one_in(2)) return pageable_.data();
    return static_cast<uint8_t*>(std::memcpy(pinned_, host.model.data(), host.model.size()));
  }

  /// Follows the driver's call for a copy.
  void copied(const Box& from, const Box& to, const Extent& extent, const uint8_t* staged) {
    CU(cuStreamSynchronize, stream_);
    Bytes packed;
    const auto move_rows = [&] {
      for (size_t row = 0; row < extent.height * extent.depth; ++row) {
        const uint8_t* source = from.row(row % extent.height, row / extent.height);
        std::memcpy(to.row(row % extent.height, row / extent.height), source, extent.width);
        packed.insert(packed.end(), source, source + extent.width);
      }
    };
    if (to.memory->type != CU_MEMORYTYPE_HOST)
      return note(from.memory->type == CU_MEMORYTYPE_HOST ? "upload" : "copy", *to.memory, move_rows);
    move_rows();
    EXPECT(std::memcmp(staged, to.memory->model.data(), to.memory->model.size()) == 0);
    write("readback", false, packed);
  }

  /// Two different ends, of which `host` may be one.
  template <class Suits>
  std::pair<Memory*, Memory*> ends(Memory& host, Suits suits) {
    Memory* first = pick(suits);
    Memory* second = pick([&](const Memory& other) {
      return &other != first && suits(other) &&
             (other.texel == first->texel || other.texel * first->texel == 0);
    });
    if (second == nullptr || random_.one_in(2)) second = &host;
    return random_.one_in(2) ? std::pair(first, second) : std::pair(second, first);
  }

  void copy_row() {
    Memory host{.model = Bytes(largest_buffer), .type = CU_MEMORYTYPE_HOST};
    const auto [from, to] =
        ends(host, [](const Memory& end) { return end.shape.Height + end.shape.Depth == 0; });
    const size_t unit = std::max({from->texel, to->texel, size_t{1}});
    const size_t most = std::min(from->model.size(), to->model.size()) / unit;
    if (most == 0) return;
    const size_t size = unit * (random_.one_in(3) ? most : random_.size(most));
    host.model = random_.bytes(size);
    const size_t from_at = place(*from, size, unit);
    const size_t to_at = place(*to, size, unit);
    uint8_t* staged = stage(host);
    issue_row(*from, from_at, *to, to_at, size, staged);
    copied({from, from_at}, {to, to_at}, {size}, staged);
  }

  void issue_row(const Memory& from, size_t from_at, const Memory& to, size_t to_at, size_t size,
                 void* host) {
    const CUdeviceptr source = from.address + from_at;
    const CUdeviceptr target = to.address + to_at;
    const bool later = random_.one_in(2);
    if (from.array != nullptr && to.array != nullptr) {
      CU(cuMemcpyAtoA, to.array, to_at, from.array, from_at, size);
    } else if (from.type == CU_MEMORYTYPE_HOST && to.array != nullptr) {
      later ? CU(cuMemcpyHtoAAsync, to.array, to_at, host, size, stream_)
            : CU(cuMemcpyHtoA, to.array, to_at, host, size);
    } else if (from.array != nullptr && to.type == CU_MEMORYTYPE_HOST) {
      later ? CU(cuMemcpyAtoHAsync, host, from.array, from_at, size, stream_)
            : CU(cuMemcpyAtoH, host, from.array, from_at, size);
    } else if (to.array != nullptr) {
      CU(cuMemcpyDtoA, to.array, to_at, source, size);
    } else if (from.array != nullptr) {
      CU(cuMemcpyAtoD, target, from.array, from_at, size);
    } else if (random_.one_in(3)) {
      const CUdeviceptr unified_source = from.type == CU_MEMORYTYPE_HOST ? address_of(host) : source;
      const CUdeviceptr unified_target = to.type == CU_MEMORYTYPE_HOST ? address_of(host) : target;
      later ? CU(cuMemcpyAsync, unified_target, unified_source, size, stream_)
            : CU(cuMemcpy, unified_target, unified_source, size);
    } else if (from.type == CU_MEMORYTYPE_HOST) {
      later ? CU(cuMemcpyHtoDAsync, target, host, size, stream_) : CU(cuMemcpyHtoD, target, host, size);
    } else if (to.type == CU_MEMORYTYPE_HOST) {
      later ? CU(cuMemcpyDtoHAsync, host, source, size, stream_) : CU(cuMemcpyDtoH, host, source, size);
    } else {
      later ? CU(cuMemcpyDtoDAsync, target, source, size, stream_) : CU(cuMemcpyDtoD, target, source, size);
    }
  }

  /// Nothing if a buffer has no room. The host is made to fit.
  std::optional<Box> place_box(Memory& memory, const Extent& extent, size_t unit) {
    if (memory.array != nullptr) {
      const Extent whole = extent_of(memory);
      return Box{&memory,
                 0,
                 unit * random_.below((whole.width - extent.width) / unit + 1),
                 random_.below(whole.height - extent.height + 1),
                 random_.below(whole.depth - extent.depth + 1),
                 whole.width,
                 whole.height};
    }
    Box box{&memory, 0, unit * random_.below(3), random_.below(2), extent.depth > 1 ? random_.below(2) : 0};
    box.pitch = box.x + extent.width + unit * (random_.size(100) - 1);
    box.rows = box.y + extent.height + random_.below(2);
    const size_t size = box.pitch * box.rows * (box.z + extent.depth);
    if (memory.type == CU_MEMORYTYPE_HOST) memory.model = random_.bytes(size);
    if (size > memory.model.size()) return std::nullopt;
    box.base = place(memory, size, unit);
    return box;
  }

  void copy_box() {
    Memory host{.type = CU_MEMORYTYPE_HOST};
    const auto [from, to] =
        ends(host, [](const Memory& end) { return end.texel != 0 || end.model.size() > 999; });
    const size_t unit = std::max({from->texel, to->texel, size_t{1}});
    Extent most{80 * unit, 30, 3};
    for (const Memory* end : {from, to}) {
      if (end->array == nullptr) continue;
      const Extent whole = extent_of(*end);
      most = {std::min(most.width, whole.width), std::min(most.height, whole.height),
              std::min(most.depth, whole.depth)};
    }
    const Extent extent{unit * (1 + random_.below(most.width / unit)), random_.size(most.height),
                        random_.size(most.depth)};
    const std::optional<Box> source = place_box(*from, extent, unit);
    const std::optional<Box> target = place_box(*to, extent, unit);
    if (source && target) issue_box(*source, *target, extent, host);
  }

  template <class Descriptor>
  static Descriptor describe(const Box& from, const Box& to, const Extent& extent, void* host) {
    return {.srcXInBytes = from.x,
            .srcY = from.y,
            .srcMemoryType = from.memory->type,
            .srcHost = host,
            .srcDevice = from.memory->address + from.base,
            .srcArray = from.memory->array,
            .srcPitch = from.pitch,
            .dstXInBytes = to.x,
            .dstY = to.y,
            .dstMemoryType = to.memory->type,
            .dstHost = host,
            .dstDevice = to.memory->address + to.base,
            .dstArray = to.memory->array,
            .dstPitch = to.pitch,
            .WidthInBytes = extent.width,
            .Height = extent.height};
  }

  void issue_box(const Box& from, const Box& to, const Extent& extent, const Memory& host) {
    uint8_t* staged = host.model.empty() ? nullptr : stage(host);
    const bool later = random_.one_in(2);
    if (extent.depth == 1 && from.memory->shape.Depth + to.memory->shape.Depth == 0 && !random_.one_in(3)) {
      const auto copy = describe<CUDA_MEMCPY2D>(from, to, extent, staged);
      later ? CU(cuMemcpy2DAsync, &copy, stream_) : CU(cuMemcpy2DUnaligned, &copy);
    } else {
      auto copy = describe<CUDA_MEMCPY3D>(from, to, extent, staged);
      copy.srcZ = from.z;
      copy.srcHeight = from.rows;
      copy.dstZ = to.z;
      copy.dstHeight = to.rows;
      copy.Depth = extent.depth;
      later ? CU(cuMemcpy3DAsync, &copy, stream_) : CU(cuMemcpy3D, &copy);
    }
    copied(from, to, extent, staged);
  }

  void copy_whole(Memory& memory, bool is_upload) {
    Memory host{.model = random_.bytes(memory.model.size()), .type = CU_MEMORYTYPE_HOST};
    const Extent extent = memory.array != nullptr ? extent_of(memory) : Extent{memory.model.size()};
    Box from{.memory = &memory, .pitch = extent.width, .rows = extent.height};
    Box to = from;
    (is_upload ? from : to).memory = &host;
    issue_box(from, to, extent, host);
  }

  void read_whole(Memory& memory) { copy_whole(memory, false); }

  void fill() {
    const size_t unit = size_t{1} << random_.below(3);
    Memory& target = linear(unit);
    const size_t room = target.model.size() / unit;
    const size_t rows = random_.one_in(2) ? 1 : random_.size(std::min<size_t>(room, 40));
    const size_t pitch = unit * (random_.one_in(2) ? room / rows : random_.size(room / rows));
    const size_t count = random_.one_in(3) ? pitch / unit : random_.size(pitch / unit);
    const size_t at = place(target, rows * pitch, unit);
    const uint32_t value = random_.one_in(4) ? 0 : random_.word();
    const CUdeviceptr to = target.address + at;
    if (rows == 1 && unit == 1) CU(cuMemsetD8, to, value, count);
    if (rows == 1 && unit == 2) CU(cuMemsetD16Async, to, value, count, stream_);
    if (rows == 1 && unit == 4) CU(cuMemsetD32, to, value, count);
    if (rows > 1 && unit == 1) CU(cuMemsetD2D8Async, to, pitch, value, count, rows, stream_);
    if (rows > 1 && unit == 2) CU(cuMemsetD2D16, to, pitch, value, count, rows);
    if (rows > 1 && unit == 4) CU(cuMemsetD2D32Async, to, pitch, value, count, rows, stream_);
    note("fill", target, [&] {
      for (size_t nth = 0; nth < rows * count; ++nth)
        std::memcpy(&target.model[at + nth / count * pitch + nth % count * unit], &value, unit);
    });
  }

  // Launches

  /// Its target is read back at once, so that a fault in it shows at every level of goldens.
  void launch_add() {
    const unsigned count = random_.size(64);
    Memory& to = linear(4 * count);
    const Memory& from = linear(4 * count);
    const size_t to_at = place(to, 4 * count, 4);
    const size_t from_at = &from == &to ? to_at : place(from, 4 * count, 4);
    const uint32_t amount = random_.word() | 1;
    add(to.address + to_at, from.address + from_at, count, amount, stream_);
    const auto change = [&] {
      for (size_t at = 0; at < 4 * count; at += 4) to.put(to_at + at, from.word(from_at + at) + amount);
    };
    note("add", to, change, amount);
    read_whole(to);
  }

  void scale() {
    const unsigned blocks = random_.size(4);
    Memory& target = linear(32 * blocks);
    const uint32_t stride = 4 * (1 + random_.below(target.model.size() / (32 * blocks)));
    const size_t at = place(target, size_t{stride} * (8 * blocks - 1) + 4, 4);
    struct {
      uint32_t factor, stride;
      CUdeviceptr words;
    } block{static_cast<uint32_t>(random_.word()), stride, target.address + at};
    void* parameters[] = {&block};
    CU(cuLaunchKernel, kernel(module_, "scale"), blocks, 1, 1, 8, 1, 1, 0, stream_, parameters, nullptr);
    note("scale", target, [&] {
      for (uint32_t i = 0; i < 8 * blocks; ++i)
        target.put(at + i * stride, target.word(at + i * stride) * block.factor + i);
    });
  }

  /// By a kernel or by an upload.
  void store_pointer() {
    Memory& target = linear(4 * linked_words);
    const size_t slot = random_.below(table_slots);
    CUdeviceptr place_in_table = table_.address + 8 * slot;
    const CUdeviceptr pointer = target.address + place(target, 4 * linked_words, 4);
    CUdeviceptr end = pointer + 4 * linked_words;
    const bool by_kernel = random_.one_in(2);
    by_kernel ? launch(kernel(module_, "link"), 1, {&place_in_table, &end}, stream_)
              : CU(cuMemcpyHtoD, place_in_table, &pointer, sizeof pointer);
    note(by_kernel ? "link" : "upload", table_, [&] { table_.put(8 * slot, pointer); });
    linked_[slot] = &target;
    last_slot_ = slot;
  }

  void follow_pointer() {
    size_t slot = random_.below(table_slots);
    if (linked_[slot] == nullptr) slot = last_slot_;
    if (linked_[slot] == nullptr) return;
    Memory& target = *linked_[slot];
    CUdeviceptr place_in_table = table_.address + 8 * slot;
    launch(kernel(module_, "follow"), linked_words, {&place_in_table}, stream_);
    const size_t start = table_.word(8 * slot) - static_cast<uint32_t>(target.address);
    note("follow", target, [&] {
      for (size_t at = start; at < start + 4 * linked_words; at += 4) target.put(at, ~target.word(at));
    });
  }

  void paint() {
    Memory* array = pick([](const Memory& memory) {
      return memory.texel == 4 && memory.shape.Height != 0 && memory.shape.Depth == 0;
    });
    if (array == nullptr) return new_array();
    const CUDA_RESOURCE_DESC resource = resource_of(array->array);
    CUsurfObject surface = 0;
    CU(cuSurfObjectCreate, &surface, &resource);
    uint32_t row = random_.below(array->shape.Height);
    uint32_t value = random_.word();
    launch(kernel(module_, "paint"), array->shape.Width, {&surface, &row, &value}, stream_);
    CU(cuStreamSynchronize, stream_);
    CU(cuSurfObjectDestroy, surface);
    note("paint", *array, [&] {
      for (uint32_t x = 0; x < array->shape.Width; ++x)
        array->put(4 * (row * array->shape.Width + x), value + x);
    });
  }

  lockstep::test::Random random_;
  CUmodule module_;
  std::ofstream journal_;
  CUstream stream_ = nullptr;
  uint8_t* pinned_ = nullptr;
  Bytes pageable_;
  std::list<Memory> memories_;  ///< The variable is first.
  Memory table_;
  std::array<Memory*, table_slots> linked_{};  ///< What each of the table's pointers points into.
  size_t last_slot_ = 0;
};

}  // namespace

void run() {
  const char* text = std::getenv("LOCKSTEP_SEED");
  const uint64_t seed = text != nullptr ? std::stoull(text) : 2;
  const unsigned count = 1 + seed % 3;
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned nth = 0; nth < count; ++nth)
    threads.push_back(in_thread([=] { Walk(seed, nth).run(90 / count); }));
}
