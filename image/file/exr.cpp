#include <ImfAttribute.h>
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfIO.h>
#include <ImfInputPart.h>
#include <ImfMultiPartInputFile.h>
#include <ImfOutputFile.h>
#include <ImfPartType.h>
#include <ImfStdIO.h>
#include <ImfTiledInputPart.h>
#include <ImfVersion.h>
#include <ImfXdr.h>

#include <IexBaseExc.h>
#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/joined.h"
#include "base/limits.h"
#include "base/thread_pool.h"
#include "image/file/codecs.h"
#include "image/file/exr_chunk.h"

namespace lockstep::image {
namespace {

/// By Imf::PixelType.
constexpr std::array elements{Element::u32, Element::f16, Element::f32};

Imf::PixelType pixel_type(Element element) {
  return static_cast<Imf::PixelType>(std::ranges::find(elements, element) - elements.begin());
}

void set_up_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    Imf::staticInitialize();
    Imf::setGlobalThreadCount(core_count() > 1 ? static_cast<int>(core_count()) : 0);
    Imf::Header::setMaxImageSize(limits::image_side, limits::image_side);
    Imf::Header::setMaxTileSize(limits::exr_tile_side, limits::exr_tile_side);
  });
}

Window window_of(const Imath::Box2i& box) {
  return {box.min.x, box.min.y, static_cast<uint64_t>(int64_t{box.max.x} - box.min.x + 1),
          static_cast<uint64_t>(int64_t{box.max.y} - box.min.y + 1)};
}

/// Channels that form one image.
struct Group {
  std::string name;
  std::vector<std::string> channels;
  Imf::Channel kind;  ///< Their sampling, and the widest of their types.
};

/// Each layer's R, G, B and A (or Y and A) go together; any other channel stands alone.
std::vector<Group> group_channels(const Imf::ChannelList& list) {
  std::map<std::string, Imf::Channel> left;
  std::set<std::string> prefixes;
  for (auto channel = list.begin(); channel != list.end(); ++channel) {
    const std::string name = channel.name();
    left.emplace(name, channel.channel());
    prefixes.insert(name.substr(0, name.rfind('.') + 1));
  }
  std::vector<Group> groups;
  for (const std::string& prefix : prefixes) {
    Group group{.name = prefix.empty() ? "" : "layer " + prefix.substr(0, prefix.size() - 1)};
    const bool coloured =
        left.contains(prefix + 'R') || left.contains(prefix + 'G') || left.contains(prefix + 'B');
    for (const char letter : std::string_view(coloured ? "RGBA" : "YA")) {
      const auto found = left.find(prefix + letter);
      if (found == left.end()) continue;
      const Imf::Channel& kind = found->second;
      if (group.channels.empty()) group.kind = kind;
      if (kind.xSampling != group.kind.xSampling || kind.ySampling != group.kind.ySampling) continue;
      if ((kind.type == Imf::UINT) != (group.kind.type == Imf::UINT)) continue;
      group.kind.type = std::max(group.kind.type, kind.type);
      group.channels.push_back(found->first);
      left.erase(found);
    }
    if (!group.channels.empty()) groups.push_back(group);
  }
  for (const auto& [name, kind] : left) groups.push_back({"channel " + name, {name}, kind});
  if (groups.empty()) fail("it has no channels");
  return groups;
}

/// Reads one part of a file.
class PartReader {
 public:
  /// `budget` is how many more bytes the file may unpack to.
  PartReader(Imf::MultiPartInputFile& file, int part, uint64_t& budget)
      : file_(file),
        part_(part),
        header_(file.header(part)),
        groups_(group_channels(header_.channels())),
        budget_(budget) {}

  std::vector<Image> read() {
    if (header_.hasType() && Imf::isDeepData(header_.type()))
      fail("it holds deep data, which is not supported");
    const Imf::FrameBuffer buffer = add_level(header_.dataWindow(), "");
    if (!file_.partComplete(part_)) fail("it is cut off, or was never finished");
    if (header_.hasType() ? Imf::isTiled(header_.type()) : header_.hasTileDescription()) {
      read_tiles(buffer);
    } else if (header_.compression() <= Imf::ZIP_COMPRESSION && needs_no_conversion()) {
      read_chunks();
    } else {
      Imf::InputPart input(file_, part_);
      input.setFrameBuffer(buffer);
      input.readPixels(header_.dataWindow().min.y, header_.dataWindow().max.y);
    }
    return std::move(images_);
  }

 private:
  /// Adds an image for each group, and returns where OpenEXR is to put their pixels.
  Imf::FrameBuffer add_level(const Imath::Box2i& box, const std::string& level_name) {
    const Window window = window_of(box);
    // Parts pair by name, since writers put them in any order.
    const std::string part_name =
        file_.parts() == 1 ? "" : "part " + (header_.hasName() ? header_.name() : std::to_string(part_));
    const auto level = static_cast<uint32_t>(images_.size() / groups_.size());
    Imf::FrameBuffer buffer;
    for (const Group& group : groups_) {
      const Imf::Channel& kind = group.kind;
      const Layout layout{elements.at(kind.type), static_cast<uint32_t>(group.channels.size()),
                          window.width / kind.xSampling, window.height / kind.ySampling};
      if (layout.bytes() > budget_) {
        fail("it claims {}x{} pixels, which unpack to over {} GiB", window.width, window.height,
             limits::unpacked_image_bytes >> 30);
      }
      budget_ -= layout.bytes();
      std::vector<std::string> names{part_name, group.name, level_name};
      std::erase(names, "");
      images_.push_back({.layout = layout,
                         .pixels = LargeBuffer(layout.bytes()),
                         .name = joined(names, ", "),
                         .channel_names = group.channels,
                         .data_window = window,
                         .display_window = window_of(header_.displayWindow()),
                         .level = level});
      const uint8_t* first = images_.back().pixels.data();
      for (const std::string& channel : group.channels) {
        buffer.insert(channel, Imf::Slice::Make(kind.type, first, box, layout.pixel_bytes(),
                                                layout.row_bytes(), kind.xSampling, kind.ySampling));
        first += element_bytes(layout.element);
      }
    }
    return buffer;
  }

  void read_tiles(const Imf::FrameBuffer& first_level) {
    Imf::TiledInputPart input(file_, part_);
    const bool rip = input.levelMode() == Imf::RIPMAP_LEVELS;
    for (int y = 0; y < input.numYLevels(); ++y) {
      for (int x = 0; x < input.numXLevels(); ++x) {
        if (!input.isValidLevel(x, y)) continue;
        const std::string name = rip ? fmt::format("level ({}, {})", x, y) : fmt::format("level {}", x);
        input.setFrameBuffer(x + y == 0 ? first_level : add_level(input.dataWindowForLevel(x, y), name));
        input.readTiles(0, input.numXTiles(x) - 1, 0, input.numYTiles(y) - 1, x, y);
      }
    }
  }

  bool needs_no_conversion() const {
    return std::ranges::all_of(groups_, [&](const Group& group) {
      const auto same_type = [&](const std::string& name) {
        return header_.channels()[name].type == group.kind.type;
      };
      return group.kind.xSampling == 1 && group.kind.ySampling == 1 &&
             std::ranges::all_of(group.channels, same_type);
    });
  }

  void read_chunks() {
    const Window window = window_of(header_.dataWindow());
    std::map<std::string, size_t> row_offsets;
    size_t line_bytes = 0;
    for (auto channel = header_.channels().begin(); channel != header_.channels().end(); ++channel) {
      row_offsets[channel.name()] = line_bytes;
      line_bytes += window.width * element_bytes(elements.at(channel.channel().type));
    }
    const Imf::Compression compression = header_.compression();
    const uint64_t chunk_lines = compression == Imf::ZIP_COMPRESSION ? 16 : 1;
    const ChunkCoding coding = compression == Imf::NO_COMPRESSION    ? ChunkCoding::none
                               : compression == Imf::RLE_COMPRESSION ? ChunkCoding::rle
                                                                     : ChunkCoding::zip;
    Imf::InputPart input(file_, part_);
    std::mutex mutex;
    // Each thread takes a band, so that no two fault in the same huge page.
    const uint64_t band_lines = round_up(ceil_div(window.height, uint64_t{8} * core_count()), chunk_lines);
    ThreadPool().for_each(ceil_div(window.height, band_lines), [&](size_t band) {
      ChunkDecoder decoder(coding);
      Bytes chunk;
      const uint64_t end = std::min(window.height, (band + 1) * band_lines);
      for (uint64_t y = band * band_lines; y < end; y += chunk_lines) {
        {
          const std::lock_guard lock(mutex);
          const char* data = nullptr;
          int size = 0;
          input.rawPixelData(static_cast<int>(window.y + static_cast<int64_t>(y)), data, size);
          const ByteView stored = as_bytes({data, static_cast<size_t>(size)});
          chunk.assign(stored.begin(), stored.end());
        }
        const uint64_t count = std::min(chunk_lines, end - y);
        const ByteView lines = decoder.decode(chunk, count * line_bytes);
        for (uint64_t line = 0; line < count; ++line)
          place_line(&lines[line * line_bytes], row_offsets, y + line);
      }
    });
  }

  void place_line(const uint8_t* line, const std::map<std::string, size_t>& row_offsets, uint64_t y) {
    for (Image& image : images_) {
      const Layout& layout = image.layout;
      std::array<const uint8_t*, 4> rows{};
      for (uint32_t i = 0; i < layout.channels; ++i)
        rows.at(i) = line + row_offsets.at(image.channel_names[i]);
      interleave({rows.data(), layout.channels}, element_bytes(layout.element), layout.width,
                 image.pixels.data() + layout.offset(0, y));
    }
  }

  Imf::MultiPartInputFile& file_;
  int part_;
  const Imf::Header& header_;
  std::vector<Group> groups_;
  uint64_t& budget_;
  std::vector<Image> images_;
};

class FileStream : public Imf::IStream {
 public:
  explicit FileStream(const File& file) : IStream(""), file_(file), size_(file.size()) {}

  bool read(char* into, int count) override {
    require(count);
    file_.read_at(at_, {reinterpret_cast<uint8_t*>(into), static_cast<size_t>(count)});
    at_ += count;
    return at_ < size_;
  }
  uint64_t tellg() override { return at_; }
  void seekg(uint64_t at) override { at_ = at; }

  void require(int count) const {
    if (count < 0 || !fits(at_, count, size_)) throw Iex::InputExc("it is cut off, or its header is damaged");
  }

 private:
  const File& file_;
  uint64_t size_;
  uint64_t at_ = 0;
};

/// OpenEXR makes room for what an attribute claims before it reads any. This takes its path through the
/// headers first, and holds each claim against the file. Returns each part's channels in the order of its
/// header, which OpenEXR forgets.
std::vector<std::vector<std::string>> check_headers(const File& file) {
  using namespace Imf;
  FileStream stream(file);
  const auto take_number = [&] {
    int number = 0;
    Xdr::read<StreamIO>(stream, number);
    return number;
  };
  const auto take_name = [&] {
    std::array<char, Name::SIZE + 1> name{};
    Xdr::read<StreamIO>(stream, Name::MAX_LENGTH, name.data());
    return std::string(name.data());
  };
  take_number();  // The signature.
  const int version = take_number();
  std::vector<std::vector<std::string>> channels;
  for (bool more = true; more;) {
    more = false;
    channels.emplace_back();
    for (std::string attribute; !(attribute = take_name()).empty();) {
      const std::string type = take_name();
      const int size = take_number();
      stream.require(size);
      if (attribute == "channels" && type == "chlist") {
        constexpr uint64_t bytes_after_name = 16;
        const uint64_t start = stream.tellg();
        for (std::string name; !(name = take_name()).empty(); stream.seekg(stream.tellg() + bytes_after_name))
          channels.back().push_back(name);
        stream.seekg(start);
      }
      if (Attribute::knownType(type.c_str())) {
        std::unique_ptr<Attribute>(Attribute::newAttribute(type.c_str()))
            ->readValueFrom(stream, size, version);
      } else {
        stream.seekg(stream.tellg() + size);
      }
      more = isMultiPart(version);
    }
  }
  return channels;
}

std::string flaw_of(const std::vector<std::string>& channels) {
  if (std::ranges::is_sorted(channels)) return "";
  return fmt::format(
      "its header lists channels out of order ({}), but an EXR file is read as if they were sorted by name",
      joined(channels, ", "));
}

}  // namespace

std::vector<Image> read_exr(const File& file) {
  set_up_library();
  try {
    const std::vector<std::vector<std::string>> channels = check_headers(file);
    FileStream stream(file);
    Imf::MultiPartInputFile input(stream, Imf::globalThreadCount(), /*reconstructChunkOffsetTable=*/false);
    std::vector<Image> images;
    std::set<std::string> names;
    uint64_t budget = limits::unpacked_image_bytes;
    for (int part = 0; part < input.parts(); ++part) {
      for (Image& image : PartReader(input, part, budget).read()) {
        if (!names.insert(image.name).second) fail("it has {} twice", image.name);
        image.flaw = flaw_of(channels.at(part));
        images.push_back(std::move(image));
      }
    }
    return images;
  } catch (const Iex::BaseExc& error) {
    // OpenEXR puts a sentence that ends in the stream's empty name before the cause.
    const std::string_view message = error.what();
    const size_t name = message.rfind("\"\". ");
    fail("{}", name == std::string_view::npos ? message : message.substr(name + 4));
  }
}

Element exr_element(Element element) {
  if (kind_of(element) == ChannelKind::unsigned_integer) return Element::u32;
  const bool fits_half = element == Element::f16 || element == Element::e4m3 || element == Element::e5m2;
  return fits_half ? Element::f16 : Element::f32;
}

Bytes encode_exr(const Layout& layout, ByteView pixels) {
  set_up_library();
  const auto rows = static_cast<int>(layout.rows());
  const Imf::PixelType type = pixel_type(layout.element);
  Imf::Header header(static_cast<int>(layout.width), rows);
  header.compression() = Imf::ZIP_COMPRESSION;
  Imf::FrameBuffer buffer;
  for (size_t channel = 0; channel < layout.channels; ++channel) {
    const std::string name(1, layout.channels == 1 ? 'Y' : "RGBA"[channel]);
    header.channels().insert(name, Imf::Channel(type));
    buffer.insert(name, Imf::Slice::Make(type, &pixels[channel * element_bytes(layout.element)],
                                         header.dataWindow(), layout.pixel_bytes(), layout.row_bytes()));
  }
  Imf::StdOSStream stream;
  {
    Imf::OutputFile output(stream, header);  // Its destructor writes the table of chunks.
    output.setFrameBuffer(buffer);
    output.writePixels(rows);
  }
  const std::string file = stream.str();
  return {file.begin(), file.end()};
}

}  // namespace lockstep::image
