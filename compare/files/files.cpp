#include "compare/files/files.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/joined.h"
#include "base/parse.h"
#include "base/thread_pool.h"
#include "compare/files/frames.h"
#include "compare/policy/rule_check.h"
#include "compare/result_builder.h"
#include "image/file/convert.h"
#include "image/image_file.h"

namespace lockstep::compare {
namespace {

namespace fs = std::filesystem;
using image::Image;
using Images = std::vector<Image>;

constexpr size_t notes_kept = 20;

std::string shape_of(const Image& image) {
  return '(' + joined(image.shape, ", ", [](uint64_t extent) { return std::to_string(extent); }) + ')';
}

std::string to_string(const image::Window& window) {
  return fmt::format("{}x{} at ({}, {})", window.width, window.height, window.x, window.y);
}

const Image* find_image(const Images& images, const std::string& name) {
  const auto found = std::ranges::find(images, name, &Image::name);
  return found == images.end() ? nullptr : &*found;
}

std::vector<uint64_t> without_ones(std::vector<uint64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

/// A sentence's tail if the image's data window is not its display window.
std::string crop_of(std::string_view side, const Image& image) {
  if (image.level != 0 || image.data_window == image.display_window) return "";
  return fmt::format("; the {}'s data window is {}, in a display window of {}", side,
                     to_string(*image.data_window), to_string(*image.display_window));
}

/// Why two images do not have the same pixels and channels; empty if they do.
std::string shape_mismatch(const Image& golden, const Image& actual) {
  const auto differ = [](std::string_view what, const std::string& first, const std::string& second) {
    return fmt::format("the {} differ: the golden has {} and the actual {}", what, first, second);
  };
  const image::Layout& expected = golden.layout;
  const image::Layout& got = actual.layout;
  const bool same_size =
      expected.width == got.width && expected.height == got.height && expected.depth == got.depth;
  const bool same_channels = expected.channels == got.channels;
  if (!golden.shape.empty() && !actual.shape.empty() &&
      (!same_size || !same_channels || without_ones(golden.shape) != without_ones(actual.shape))) {
    return differ("shapes", shape_of(golden), shape_of(actual));
  }
  if (!same_size)
    return differ("sizes", to_string(expected), to_string(got)) + crop_of("golden", golden) +
           crop_of("actual", actual);
  if (!golden.channel_names.empty() && !actual.channel_names.empty() &&
      golden.channel_names != actual.channel_names) {
    return differ("channels", joined(golden.channel_names, ", "), joined(actual.channel_names, ", "));
  }
  if (!same_channels) return differ("channels", format_name(expected), format_name(got));
  if (golden.data_window && actual.data_window && *golden.data_window != *actual.data_window) {
    return differ("data windows", to_string(*golden.data_window), to_string(*actual.data_window));
  }
  return "";
}

/// Changes an image's element, and returns whether every value survived.
bool change_element(Image& image, image::Element element) {
  if (image.layout.element == image::code_element(element) ||
      image::code_element(image.layout.element) == element || image.layout.element == element) {
    image.layout.element = element;
    return true;
  }
  image::Converted converted = image::convert(image.layout, image.pixels.view(), element);
  image.layout = converted.layout;
  image.pixels = std::move(converted.pixels);
  return converted.inexact == 0;
}

void add_metrics(std::optional<FileMetrics>& total, const FileMetrics& part) {
  if (!total) total.emplace();
  total->pixels += part.pixels;
  total->differing_pixels += part.differing_pixels;
  total->non_finite += part.non_finite;
  total->max_abs = std::max(total->max_abs, part.max_abs);
  total->psnr = std::min(total->psnr, part.psnr);
  if (part.ssim) total->ssim = std::min(total->ssim.value_or(*part.ssim), *part.ssim);
  // An empty optional is less than any other.
  total->flip_mean = std::max(total->flip_mean, part.flip_mean);
  total->flip_max = std::max(total->flip_max, part.flip_max);
}

FileMetrics headline(const Metrics& metrics) {
  FileMetrics result{.pixels = metrics.pixels,
                     .differing_pixels = metrics.differing_pixels,
                     .non_finite = metrics.non_finite.mismatched(),
                     .max_abs = metrics.max_abs,
                     .psnr = metrics.psnr,
                     .ssim = metrics.ssim};
  if (metrics.flip) {
    result.flip_mean = metrics.flip->mean;
    result.flip_max = metrics.flip->max;
  }
  return result;
}

class FileComparer {
 public:
  FileComparer(const FileOptions& options, Findings& result)
      : options_(options), result_(result), builder_(result), evidence_budget_(options.evidence_budget) {}

  /// Judges a pair whose files are at these paths, and sets its status and metrics.
  void compare(FileComparison::Pair& pair, const fs::path& golden, const fs::path& actual) {
    PairOutcome outcome{
        .step = {.step = result_.steps.total() + 1, .frame = pair.frame, .operation = Operation::file}};
    if (pair.golden.empty()) {
      outcome.mismatch = fmt::format("{} has no golden", pair.actual);
    } else if (pair.actual.empty()) {
      outcome.mismatch = fmt::format("the actual frame for {} is missing", pair.golden);
    } else {
      std::array<Images, 2> files;
      pool_.for_each(2, [&](size_t side) { files.at(side) = read(side == 0 ? golden : actual); });
      compare_contents(pair, files[0], files[1], outcome);
    }
    StepResult& step = outcome.step;
    conclude(step, outcome.problem);
    if (!outcome.mismatch.empty()) {
      step.status = Status::differed;
      step.reason = outcome.mismatch;
    } else if (step.status == Status::differed) {
      step.reason = outcome.cause;
    }
    pair.status = step.status;
    builder_.add(std::move(step));
  }

  const Usage& used_rules() const { return used_rules_; }

 private:
  struct PairOutcome {
    StepResult step;
    std::string mismatch;  ///< The first way in which the files are unlike, apart from their values.
    std::string problem;   ///< The first reason why values could not be judged.
    std::string cause;     ///< The first flaw of a file whose values mismatch.
  };

  static void keep_first(std::string& kept, const std::string& label, const std::string& text) {
    if (kept.empty() && !text.empty()) kept = fmt::format("{}: {}", label, text);
  }

  void note(const Remark& text) {
    std::vector<Remark>& notes = result_.notes;
    if (notes.size() < notes_kept && std::ranges::count(notes, text) == 0) notes.push_back(text);
  }

  Images read(const fs::path& path) const {
    std::optional<image::Layout> headerless = options_.format ? options_.format : format_from_extension(path);
    if (!headerless || !options_.size) return image::read_images(path);
    headerless->width = options_.size->width;
    headerless->height = options_.size->height;
    return image::read_images(path, headerless);
  }

  void compare_contents(FileComparison::Pair& pair, Images& golden, Images& actual, PairOutcome& outcome) {
    for (const Image& image : actual) {
      if (find_image(golden, image.name) == nullptr)
        keep_first(outcome.mismatch, pair.actual, lacks("golden", image));
    }
    std::vector<std::string> compared;
    for (Image& expected : golden) {
      const auto got = std::ranges::find(actual, expected.name, &Image::name);
      if (got == actual.end()) {
        keep_first(outcome.mismatch, pair.actual, lacks("actual", expected));
        continue;
      }
      const std::string label = expected.name.empty() ? pair.actual : pair.actual + ", " + expected.name;
      Target target{.operation = Operation::file,
                    .file = pair.golden,
                    .frame = pair.frame,
                    .label = label,
                    .step = outcome.step.step};
      name_type(expected, pair.golden, target);
      name_type(*got, pair.actual, target);
      const image::Element stored = expected.layout.element;
      if (!make_comparable(expected, *got, label, outcome)) continue;
      target.size = expected.layout.bytes();
      target.layout = expected.layout;
      target.converted = expected.layout.element != stored;
      const std::vector<RuleMatch> matches = matches_for(target, expected, golden.front());
      keep_first(outcome.problem, label, first_problem(matches));
      // Means over a level of one pixel, or over depth, would say nothing about the picture.
      const bool is_main = &expected == &golden.front();
      const CheckOptions options{.ssim = options_.ssim && is_main,
                                 .flip = options_.flip && is_main,
                                 .keep_identical = true,
                                 .evidence_budget = &evidence_budget_,
                                 .pool = &pool_};
      for (Difference& difference :
           judge(target, matches, {expected.pixels.view(), got->pixels.view()}, options)) {
        if (difference.metrics) add_metrics(pair.metrics, headline(*difference.metrics));
        if (!difference.tolerated) {
          keep_first(outcome.cause, pair.actual, got->flaw);
          keep_first(outcome.cause, pair.golden, expected.flaw);
        }
        if (difference.found() || !difference.tolerated)
          outcome.step.differences.push_back(std::move(difference));
      }
      compared.push_back(describe(expected, golden));
    }
    if (golden.size() > 1 && !compared.empty()) note(plain("compared {}", joined(compared, ", ")));
  }

  /// Gives values whose file does not say what they are the type of the first rule that has one of their
  /// size.
  void name_type(Image& image, const std::string& name, Target& target) const {
    if (image.opaque_dtype.empty()) return;
    const uint32_t size = element_bytes(image.layout.element);
    const auto rule = std::ranges::find_if(options_.policy.rules, [&](const Rule& one) {
      return one.type && element_bytes(one.type->element) == size &&
             one.type->element != image::Element::unorm10 && applies_to(one, target);
    });
    if (rule == options_.policy.rules.end()) {
      fail("cannot read {}: its dtype '{}' names no type; give a policy whose rule has type = {}", name,
           image.opaque_dtype, size == 2 ? R"("bf16")" : R"("e4m3" or "e5m2")");
    }
    target.named_element = image.layout.element = rule->type->element;
  }

  static std::string lacks(std::string_view side, const Image& image) {
    const std::string channels =
        image.channel_names.empty() ? "the main image" : joined(image.channel_names, ", ");
    return fmt::format("the {} lacks {}", side, image.name.empty() ? channels : image.name);
  }

  static std::string describe(const Image& image, const Images& file) {
    const bool has_levels = std::ranges::any_of(file, &Image::level);
    const std::string name = !image.name.empty() ? image.name : has_levels ? "level 0" : "the main image";
    return fmt::format("{} ({}x{})", name, image.layout.width, image.layout.height);
  }

  /// Brings both to one element, unless they cannot be compared value for value.
  bool make_comparable(Image& golden, Image& actual, const std::string& label, PairOutcome& outcome) {
    const std::string mismatch = shape_mismatch(golden, actual);
    keep_first(outcome.mismatch, label, mismatch);
    if (!mismatch.empty()) return false;
    if (golden.display_window && actual.display_window && *golden.display_window != *actual.display_window) {
      note(plain(
          "the display windows differ: the golden has {} and the actual {}; the data windows were compared",
          to_string(*golden.display_window), to_string(*actual.display_window)));
    }
    if (golden.layout.element == actual.layout.element) return true;
    const std::string types = fmt::format("the golden is {} and the actual {}",
                                          to_string(golden.layout.element), to_string(actual.layout.element));
    const std::optional<image::Element> common = common_element(golden.layout.element, actual.layout.element);
    if (!common || !change_element(golden, *common) || !change_element(actual, *common)) {
      keep_first(outcome.problem, label, types + ", and no type holds the values of both exactly");
      return false;
    }
    note(plain("{}; they were compared as {}", types, to_string(*common)));
    return true;
  }

  /// A rule is written for a file's main image. Another that it does not fit must be identical.
  std::vector<RuleMatch> matches_for(const Target& target, const Image& image, const Image& main) {
    std::vector<RuleMatch> matches = match_rules(options_.policy, target);
    if (&image != &main) {
      const bool same_size =
          image.layout.width == main.layout.width && image.layout.height == main.layout.height;
      const bool holds_ids = is_floating(main.layout.element) && !is_floating(image.layout.element);
      std::erase_if(matches, [&](const RuleMatch& match) {
        return (holds_ids && !match.rule->type) || !match.problem.empty() || !match.void_limit.empty() ||
               (!same_size && !match.rule->masks.empty());
      });
    }
    used_rules_.add(matches, target);
    return matches;
  }

  const FileOptions& options_;
  Findings& result_;
  ResultBuilder builder_;
  ThreadPool pool_;
  uint64_t evidence_budget_;
  Usage used_rules_;
};

bool is_folder(const fs::path& path) {
  std::error_code error;
  const bool folder = fs::is_directory(path, error);
  if (error) fail("cannot open {}: {}", path.string(), describe_failure(path, error));
  return folder;
}

std::string abridged(std::vector<std::string> paths) {
  if (const size_t count = paths.size(); count > 5) {
    paths.resize(4);
    paths.push_back(fmt::format("and {} more", count - 4));
  }
  return joined(paths, ", ");
}

std::vector<FileComparison::Pair> pair_folders(const fs::path& golden, const fs::path& actual,
                                               Findings& result) {
  Pairing pairing = pair_frames(golden, actual);
  if (!pairing.ignored.empty())
    result.notes.push_back(plain("not frames, so not compared: {}", abridged(pairing.ignored)));
  for (const std::string& folder : pairing.golden_subfolders)
    result.shortfalls.push_back(plain("{} holds golden frames too; compare it by itself", folder));
  if (!pairing.unreadable.empty()) {
    result.shortfalls.push_back(
        plain("{} cannot be compared; convert each to EXR, PNG or .npy, or move it away",
              abridged(pairing.unreadable)));
  }
  if (pairing.pairs.empty()) result.shortfalls.emplace_back("neither folder holds a frame");
  return pairing.pairs;
}

}  // namespace

FrameSize parse_frame_size(std::string_view text) {
  const auto side = [text](std::string_view number) {
    const uint32_t value = parse_number<uint32_t>(number).value_or(0);
    if (value == 0) fail("'{}' is not a size such as 1920x1080", text);
    return value;
  };
  const size_t cross = text.find('x');
  return {side(text.substr(0, cross)), side(cross == std::string_view::npos ? "" : text.substr(cross + 1))};
}

FileResult compare_files(const fs::path& golden, const fs::path& actual, const FileOptions& options,
                         const std::function<void(uint64_t done, uint64_t total)>& progress) {
  Findings result;
  FileComparison files{.golden = golden.string(), .actual = actual.string(), .folders = is_folder(golden)};
  if (files.folders != is_folder(actual)) {
    fail("{} is a folder and {} is not", files.folders ? files.golden : files.actual,
         files.folders ? files.actual : files.golden);
  }
  if (files.folders) {
    files.pairs = pair_folders(golden, actual, result);
  } else {
    files.pairs.push_back(
        {frame_number(golden).value_or(1), golden.filename().string(), actual.filename().string()});
  }

  FileComparer comparer(options, result);
  for (FileComparison::Pair& pair : files.pairs) {
    comparer.compare(pair, files.folders ? golden / pair.golden : golden,
                     files.folders ? actual / pair.actual : actual);
    if (pair.metrics) add_metrics(files.metrics, *pair.metrics);
    if (progress) progress(result.steps.total(), files.pairs.size());
  }
  note_policy(options.policy, comparer.used_rules(), std::nullopt, result);
  return {std::move(result), std::move(files)};
}

}  // namespace lockstep::compare
