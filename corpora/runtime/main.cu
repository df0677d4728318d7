// An ordinary runtime-API program: a polynomial in constant memory, evaluated along a linked list.

#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr uint32_t kNodes = 1024;
constexpr uint32_t kThreads = 128;
constexpr uint32_t kTerms = 5;
/// Odd, so that hopping by it from node 0 visits every node.
constexpr uint32_t kHop = 389;

struct Node {
  Node* next;
  uint32_t key;
  uint32_t value;
};

__constant__ uint32_t coefficients[kTerms];
__device__ uint32_t odd_values;

__host__ __device__ uint32_t polynomial(const uint32_t* terms, uint32_t x) {
  uint32_t value = 0;
  for (uint32_t term = 0; term < kTerms; ++term) value = value * x + terms[term];
  return value;
}

__host__ __device__ uint32_t fold(uint32_t digest, uint32_t value) {
  return (digest ^ value) * 16777619u;
}

__global__ void evaluate(Node* nodes) {
  Node& node = nodes[blockIdx.x * blockDim.x + threadIdx.x];
  node.value = polynomial(coefficients, node.key);
  if (node.value % 2 != 0) atomicAdd(&odd_values, 1);
}

__global__ void walk(Node* const* head, uint32_t* digest) {
  uint32_t folded = 0;
  for (const Node* node = *head; node != nullptr; node = node->next) folded = fold(folded, node->value);
  *digest = folded;
}

__global__ void reverse(Node** head) {
  Node* reversed = nullptr;
  for (Node* node = *head; node != nullptr;) {
    Node* const next = node->next;
    node->next = reversed;
    reversed = node;
    node = next;
  }
  *head = reversed;
}

namespace {

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "runtime: %s\n", cudaGetErrorString(result));
  std::exit(2);
}

bool report(const char* what, uint32_t actual, uint32_t expected) {
  std::printf("%-24s %08x %s\n", what, actual, actual == expected ? "ok" : "WRONG");
  return actual == expected;
}

}  // namespace

int main() {
  Node* nodes = nullptr;
  Node** head = nullptr;
  uint32_t* digests = nullptr;
  check(cudaMalloc(&nodes, kNodes * sizeof(Node)));
  check(cudaMalloc(&head, sizeof(Node*)));
  check(cudaMalloc(&digests, 2 * sizeof(uint32_t)));
  check(cudaMemset(digests, 0xff, 2 * sizeof(uint32_t)));

  std::vector<Node> list(kNodes);
  for (uint32_t place = 0; place < kNodes; ++place) {
    Node* const next = place + 1 < kNodes ? nodes + (place + 1) * kHop % kNodes : nullptr;
    list[place * kHop % kNodes] = {next, place, 0};
  }
  const uint32_t terms[kTerms] = {3, 141, 59, 26, 5358};
  check(cudaMemcpy(nodes, list.data(), kNodes * sizeof(Node), cudaMemcpyHostToDevice));
  check(cudaMemcpy(head, &nodes, sizeof nodes, cudaMemcpyHostToDevice));
  check(cudaMemcpyToSymbol(coefficients, terms, sizeof terms));

  evaluate<<<kNodes / kThreads, kThreads>>>(nodes);
  walk<<<1, 1>>>(head, digests);
  reverse<<<1, 1>>>(head);
  walk<<<1, 1>>>(head, digests + 1);
  check(cudaGetLastError());

  uint32_t odd = 0;
  uint32_t folded[2] = {};
  check(cudaMemcpyFromSymbol(&odd, odd_values, sizeof odd));
  check(cudaMemcpy(folded, digests, sizeof folded, cudaMemcpyDeviceToHost));
  check(cudaFree(digests));
  check(cudaFree(head));
  check(cudaFree(nodes));

  uint32_t expected_odd = 0;
  uint32_t forwards = 0;
  uint32_t backwards = 0;
  for (uint32_t place = 0; place < kNodes; ++place) {
    expected_odd += polynomial(terms, place) % 2;
    forwards = fold(forwards, polynomial(terms, place));
    backwards = fold(backwards, polynomial(terms, kNodes - 1 - place));
  }
  bool right = report("odd values", odd, expected_odd);
  right &= report("list forwards", folded[0], forwards);
  right &= report("list reversed", folded[1], backwards);
  return right ? 0 : 1;
}
