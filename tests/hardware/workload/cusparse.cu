// A tridiagonal matrix times a vector, as in a step of conjugate gradients.

#include <cusparse.h>

#include "device_vector.h"

namespace {

int* upload(const std::vector<int>& values) {
  int* device = nullptr;
  MUST(cudaMalloc(&device, values.size() * sizeof(int)));
  MUST(cudaMemcpy(device, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice));
  return device;
}

}  // namespace

int main() {
  constexpr int size = 4096;
  std::vector<int> starts{0}, columns;
  for (int row = 0; row < size; ++row) {
    for (int column = row - 1; column <= row + 1; ++column) {
      if (column >= 0 && column < size) columns.push_back(column);
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  float* product = random_vector<float>(size);
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t matrix = nullptr;
  cusparseDnVecDescr_t x = nullptr, y = nullptr;
  MUST(cusparseCreate(&handle));
  MUST(cusparseCreateCsr(&matrix, size, size, columns.size(), upload(starts), upload(columns),
                         random_vector<float>(columns.size()), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  MUST(cusparseCreateDnVec(&x, size, random_vector<float>(size), CUDA_R_32F));
  MUST(cusparseCreateDnVec(&y, size, product, CUDA_R_32F));
  const float one = 1, zero = 0;
  size_t bytes = 0;
  void* scratch = nullptr;
  MUST(cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y,
                               CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
  MUST(cudaMalloc(&scratch, bytes));
  MUST(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y, CUDA_R_32F,
                    CUSPARSE_SPMV_ALG_DEFAULT, scratch));
  show("product", product, size);
}
