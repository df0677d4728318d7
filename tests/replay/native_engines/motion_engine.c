/* Takes over the upscaler's dilate_motion, whose inputs and output are arrays. */

#include <lockstep/native_engine.h>
#include <string.h>

static int64_t clamp(int64_t value, int64_t count) {
  return value < 0 ? 0 : value >= count ? count - 1 : value;
}

static const char* run_motion(lockstep_run* run) {
  const uint64_t* handles = run->steps[0].parameters;
  const lockstep_memory* depth = run->map(run, handles[0], 0, LOCKSTEP_INPUT);
  const lockstep_memory* motion = run->map(run, handles[1], 0, LOCKSTEP_INPUT);
  const lockstep_memory* dilated = run->map(run, handles[2], 0, LOCKSTEP_OUTPUT);
  if (dilated == NULL || strcmp(depth->format, "r32f") != 0 || strcmp(dilated->format, "rg16f") != 0 ||
      dilated->row_pitch != 4 * dilated->width)
    return "the arrays are not as recorded";
  const int64_t width = (int64_t)depth->width;
  const int64_t height = (int64_t)depth->height;
  const float* depths = depth->data;
  for (int64_t at = 0; at < width * height; ++at) {
    int64_t nearest = at;
    for (int tap = 0; tap < 9; ++tap) {
      const int64_t other =
          clamp(at / width + tap / 3 - 1, height) * width + clamp(at % width + tap % 3 - 1, width);
      if (depths[other] < depths[nearest]) nearest = other;
    }
    ((uint32_t*)dilated->data)[at] = ((const uint32_t*)motion->data)[nearest];
  }
  return NULL;
}

static const char* const launches[] = {"dilate_motion", NULL};

const lockstep_native_engine lockstep_engine = {LOCKSTEP_ENGINE_VERSION, launches, run_motion};
