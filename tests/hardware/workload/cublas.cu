// Matrix products in three precisions, a batch of them, and two reductions that return to the host.

#include <cublas_v2.h>

#include "device_vector.h"

constexpr int n = 512;

template <class T, class Gemm>
void multiply(const char* title, cublasHandle_t blas, Gemm gemm) {
  const T one = 1.0F, zero = 0.0F;
  T *a = random_vector<T>(n * n), *b = random_vector<T>(n * n), *c = random_vector<T>(n * n);
  MUST(gemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, n, n, n, &one, a, n, b, n, &zero, c, n));
  show(title, c, n * n);
}

int main() {
  cublasHandle_t blas = nullptr;
  MUST(cublasCreate(&blas));
  multiply<__half>("f16", blas, cublasHgemm);
  multiply<float>("f32", blas, cublasSgemm);
  multiply<double>("f64", blas, cublasDgemm);

  const float one = 1;
  float *a = random_vector<float>(n * n), *b = random_vector<float>(n * n), *c = random_vector<float>(n * n);
  MUST(cublasSgemmStridedBatched(blas, CUBLAS_OP_N, CUBLAS_OP_N, 64, 64, 64, &one, a, 64, 4096, b, 64, 4096,
                                 &one, c, 64, 4096, 64));
  MUST(cublasSgemv(blas, CUBLAS_OP_N, n, n, &one, a, n, b, 1, &one, c, 1));
  show("batch", c, n * n);

  float dot = 0, norm = 0;
  MUST(cublasSdot(blas, n * n, a, 1, b, 1, &dot));
  MUST(cublasSnrm2(blas, n * n, c, 1, &norm));
  std::printf("dot %a, norm %a\n", dot, norm);
  MUST(cublasDestroy(blas));
}
