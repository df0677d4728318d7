// What workers do in the same way on every system.

#include "base/os/worker.h"

#include <cstdio>
#include <utility>

namespace lockstep {

Worker::Task::Task(const char* name, void (*run)(Input& input)) noexcept
    : name_(name), run_(run), next_(std::exchange(first_task_, this)) {}

const Worker::Task* Worker::find_task(std::string_view name) {
  const Task* task = first_task_;
  while (task != nullptr && task->name_ != name) task = task->next_;
  return task;
}

void Worker::discard_printing() {
  may_print_ = false;
}

void Worker::take_last_words() {
  last_words_ = backlog_.take();
  if (may_print_) std::fwrite(last_words_.data(), 1, last_words_.size(), stderr);
}

}  // namespace lockstep
