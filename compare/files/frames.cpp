#include "compare/files/frames.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/file.h"

namespace lockstep::compare {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view digits = "0123456789";

/// In lower case and without the dot. In "frame.0003" the digits are no extension.
std::string extension_of(const fs::path& name) {
  std::string extension = name.extension().string().erase(0, 1);
  for (char& letter : extension) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return extension.find_first_not_of(digits) == std::string::npos ? "" : extension;
}

bool is_text(const fs::path& name) {
  constexpr std::array texts{"txt", "log", "md", "json", "toml", "csv", "xml", "html"};
  return std::ranges::count(texts, extension_of(name)) != 0;
}

bool is_unreadable_image(const fs::path& name) {
  constexpr std::array images{"avif", "bmp", "dds", "dpx",  "gif", "hdr",  "heic", "jp2", "jpeg",
                              "jpg",  "jxl", "ktx", "ktx2", "npz", "pam",  "pbm",  "pfm", "pgm",
                              "pnm",  "ppm", "qoi", "tga",  "tif", "tiff", "webp", "yuv"};
  return std::ranges::count(images, extension_of(name)) != 0;
}

/// Whether a golden file of an unknown kind holds binary data that its counterpart does not.
bool is_differing_data(const fs::path& golden, const fs::path& actual) {
  std::error_code error;
  if (is_text(golden) || !fs::is_regular_file(golden, error)) return false;
  const auto piece = [](const File& file, uint64_t at) {
    Bytes bytes(std::min<uint64_t>(file.size() - at, 1 << 20));
    file.read_at(at, bytes);
    return bytes;
  };
  const File first = File::open(golden);
  const auto is_control = [](uint8_t byte) { return byte < '\t'; };
  if (std::ranges::none_of(piece(first, 0), is_control)) return false;
  if (!fs::is_regular_file(actual, error)) return true;
  const File second = File::open(actual);
  if (second.size() != first.size()) return true;
  for (uint64_t at = 0; at < first.size(); at += 1 << 20) {
    if (piece(first, at) != piece(second, at)) return true;
  }
  return false;
}

/// A numbered file of an unknown kind counts, so that it is refused rather than passed over.
bool is_frame(const fs::path& name) {
  constexpr std::array images{"exr", "png", "npy", "raw", "bin"};
  const std::string extension = extension_of(name);
  if (std::ranges::count(images, extension) != 0 || format_from_extension(name)) return true;
  return !is_text(name) && frame_number(name);
}

std::vector<fs::directory_entry> sorted_entries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) fail("cannot open {}: {}", folder.string(), describe_failure(folder, error));
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool holds_frames(const fs::path& folder) {
  return std::ranges::any_of(sorted_entries(folder), [](const fs::directory_entry& entry) {
    if (entry.path().filename().string().starts_with('.')) return false;
    return fs::is_directory(entry.symlink_status())
               ? holds_frames(entry.path())
               : is_frame(entry.path().filename()) || is_unreadable_image(entry.path());
  });
}

}  // namespace

std::optional<uint64_t> frame_number(const fs::path& name) {
  const std::string stem = (extension_of(name).empty() ? name.filename() : name.stem()).string();
  const size_t last = stem.find_last_of(digits);
  if (last == std::string::npos) return std::nullopt;
  const size_t first = stem.find_last_not_of(digits, last) + 1;
  uint64_t number = 0;
  if (std::from_chars(&stem[first], &stem[last] + 1, number).ec != std::errc()) return std::nullopt;
  return number;
}

std::optional<image::Layout> format_from_extension(const fs::path& name) {
  try {
    return image::parse_format(extension_of(name));
  } catch (const Error&) {
    return std::nullopt;
  }
}

Pairing pair_frames(const fs::path& golden, const fs::path& actual) {
  using Pair = FileComparison::Pair;
  Pairing pairing;
  std::map<uint64_t, Pair> numbered;
  std::map<std::string, Pair> named;
  const auto add_folder = [&](const fs::path& folder, std::string Pair::*side) {
    for (const fs::directory_entry& entry : sorted_entries(folder)) {
      const std::string name = entry.path().filename().string();
      if (name.starts_with('.')) continue;
      std::error_code dangling;
      if (entry.is_directory(dangling)) {
        const bool is_missed = side == &Pair::golden && !fs::equivalent(entry.path(), actual, dangling) &&
                               holds_frames(entry.path());
        (is_missed ? pairing.golden_subfolders : pairing.ignored).push_back(entry.path().string());
        continue;
      }
      if (!is_frame(name)) {
        const bool is_missed = is_unreadable_image(name) ||
                               (side == &Pair::golden && is_differing_data(entry.path(), actual / name));
        (is_missed ? pairing.unreadable : pairing.ignored).push_back(entry.path().string());
        continue;
      }
      const std::optional<uint64_t> number = frame_number(name);
      Pair& pair = number ? numbered[*number] : named[name];
      pair.frame = number.value_or(0);
      if (!(pair.*side).empty()) {
        fail("{} has two files for frame {}: {} and {}", folder.string(), pair.frame, pair.*side, name);
      }
      pair.*side = name;
    }
  };
  add_folder(golden, &Pair::golden);
  add_folder(actual, &Pair::actual);
  for (const auto& entry : numbered) pairing.pairs.push_back(entry.second);
  for (const auto& entry : named) pairing.pairs.push_back(entry.second);
  return pairing;
}

}  // namespace lockstep::compare
