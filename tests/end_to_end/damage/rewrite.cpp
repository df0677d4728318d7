// Usage: rewrite_trace FROM TO. Copies a trace, giving each step a chunk of events and a checkpoint of its
// own.

#include "trace/copy.h"

using namespace lockstep::trace;

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const Reader source(argv[1]);
  std::vector<Call> calls;
  source.for_each_call([&](const Call& call) { calls.push_back(call); });

  Writer writer(argv[2], source.header(), 0);
  writer.set_device(source.device());
  size_t logged = 0;
  source.for_each_event([&](const Event& event) {
    const auto* step = std::get_if<Step>(&event);
    while (step != nullptr && logged < step->call) writer.log(calls.at(logged++));
    copy_event(source, event, writer);
    return true;
  });
  writer.finish(source.ending());
}
