/* Takes over steps 2 to 7 of program.py, and keeps the history itself. $DEED says what else it does, from the
 * run whose number is $FROM on. */

#include <dlfcn.h>
#include <lockstep/native_engine.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { count = 64, size = 4 * count };

typedef struct History {
  float sum[count];
} History;

static int runs;

static int does(const char* deed) {
  const char* asked = getenv("DEED");
  const char* from = getenv("FROM");
  return asked != NULL && strcmp(asked, deed) == 0 && (from == NULL || runs >= strtol(from, NULL, 10));
}

static uint64_t parameter(const lockstep_run* run, int step, int index) {
  return ((const uint64_t*)run->steps[step].parameters)[index];
}

static float* map(lockstep_run* run, uint64_t address, uint64_t bytes, uint32_t flags) {
  const lockstep_memory* memory = run->map(run, address, bytes, flags);
  return memory == NULL ? NULL : memory->data;
}

/* Through the HIP runtime that Lockstep has loaded. */
static void copy_to_device(uint64_t address, const void* data) {
  void* runtime = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
  int (*copy)(uint64_t, const void*, size_t) = NULL;
  *(void**)&copy = dlsym(runtime, "hipMemcpyHtoD");
  if (copy(address, data, size) != 0) abort();
}

static void misuse(lockstep_run* run, uint64_t y) {
  const uint32_t one[3] = {1, 1, 1};
  if (does("map nothing")) map(run, 8, size, LOCKSTEP_INPUT);
  if (does("map too much")) map(run, y, UINT64_MAX, LOCKSTEP_INPUT);
  if (does("map twice")) map(run, y + 4, 4, LOCKSTEP_OUTPUT);
  if (does("map with no flags")) map(run, y, size, 0);
  if (does("ask for no variable")) run->variable(run, "absent");
  if (does("launch")) run->launch(run, "absent", one, one, 0, NULL, 0);
  if (does("launch astray")) run->launch(run, "stray", one, one, 0, &y, sizeof y);
}

static const char* run_frame(lockstep_run* run) {
  ++runs;
  if (does("crash")) abort();
  if (does("exit")) _exit(0);
  while (does("hang")) sleep(1);
  if (does("decline")) return "not today";
  if (does("declare nothing")) return NULL;

  const lockstep_step* steps = run->steps;
  if (run->step_count != 6 || steps[1].kind != LOCKSTEP_FILL || steps[2].kind != LOCKSTEP_COPY ||
      steps[3].kind != LOCKSTEP_UPLOAD || strcmp(steps[5].kernel, "finish") != 0 ||
      steps[0].block[0] != count || steps[2].from.name + steps[2].from.offset != parameter(run, 0, 2) ||
      steps[2].width != size)
    return "the steps are not as recorded";
  const lockstep_memory* magic = run->map(run, run->variable(run, "magic"), 4, LOCKSTEP_INPUT);
  if (magic == NULL || *(const uint32_t*)magic->data != 42) return "the variable is not as recorded";

  if (run->history == NULL) run->history = calloc(1, sizeof(History));
  History* history = run->history;
  if (does("forget") || steps[2].to.name + steps[2].to.offset != parameter(run, 0, 1))
    memset(history, 0, sizeof *history);
  float bias = 0;
  memcpy(&bias, &steps[1].value, sizeof bias);
  const float* gain = steps[3].data;
  float* x = map(run, parameter(run, 0, 0), size, LOCKSTEP_INPUT);
  float* scaled = does("declare more") ? map(run, parameter(run, 4, 2), size, LOCKSTEP_OUTPUT) : NULL;
  float y[count];
  for (int i = 0; i < count; ++i) {
    history->sum[i] += x[i];
    y[i] = history->sum[i] + gain[i] + bias + (does("round") ? 0.001F : 0);
    if (scaled != NULL) scaled[i] = history->sum[i] + gain[i];
  }

  const uint64_t target = parameter(run, 5, 2);
  const int bytes = does("declare half") ? size / 2 : size;
  float* output = map(run, target, bytes, LOCKSTEP_OUTPUT | (does("use hip") ? LOCKSTEP_DEVICE : 0));
  if (does("use hip")) {
    copy_to_device((uintptr_t)output, y);
  } else if (!does("write nothing")) {
    memcpy(output, y, does("leave one") ? bytes - 4 : bytes);
  }
  if (does("overrun")) output[count] = 0;
  if (does("underrun")) output[-1] = 0;
  if (does("write input")) x[3] = -1;
  if (does("claim input")) map(run, parameter(run, 0, 0), 4, LOCKSTEP_OUTPUT)[0] = 7;
  misuse(run, does("launch astray") ? parameter(run, 4, 2) : target);
  return NULL;
}

static const char* const launches[] = {"blend", "sca*", "finish", NULL};

const lockstep_native_engine lockstep_engine = {LOCKSTEP_ENGINE_VERSION, launches, run_frame};
