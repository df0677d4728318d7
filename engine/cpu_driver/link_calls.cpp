// The linker. It takes PTX alone, and what it makes is PTX too.

#include "base/file.h"
#include "engine/cpu_driver/state.h"
#include "module/linking.h"

namespace lockstep::engine::cpu::libcuda {
namespace {

void add_input(State& state, CUlinkState link, CUjitInputType type, std::string_view text) {
  if (type != CU_JIT_INPUT_PTX) throw Refusal(CUDA_ERROR_NO_BINARY_FOR_GPU, "the CPU driver links only PTX");
  state.links.at(link).inputs.emplace_back(text.substr(0, text.find('\0')));
}

}  // namespace

void cuLinkCreate(State& state, CUcontext, unsigned, CUjit_option*, void**, CUlinkState* link) {
  required(link) = state.links.add({});
}

void cuLinkAddData(State& state, CUlinkState link, CUjitInputType type, void* input, size_t size, const char*,
                   unsigned, CUjit_option*, void**) {
  add_input(state, link, type, {&required(static_cast<char*>(input)), size});
}

void cuLinkAddFile(State& state, CUlinkState link, CUjitInputType type, const char* path, unsigned,
                   CUjit_option*, void**) {
  std::error_code ignored;
  require(std::filesystem::is_regular_file(&required(path), ignored), CUDA_ERROR_FILE_NOT_FOUND);
  add_input(state, link, type, as_text(read_file(path)));
}

void cuLinkComplete(State& state, CUlinkState handle, void** output, size_t* size) {
  Link& link = state.links.at(handle);
  link.output = module::join_ptx(link.inputs);
  Program::read(as_bytes(link.output));
  give(output, link.output.data());
  give(size, link.output.size() + 1);
}

void cuLinkDestroy(State& state, CUlinkState link) {
  state.links.remove(link);
}

}  // namespace lockstep::engine::cpu::libcuda
