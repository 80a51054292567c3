#include "scale.h"

#include <stdexcept>

namespace {

__global__ void ScaleKernel(float* values, size_t count, float factor) {
  size_t index = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= factor;
}

void Check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

std::vector<float> Scale(std::vector<float> values, float factor) {
  int gpus = 0;
  if (values.empty() || cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
    // Without a GPU, the processor does the work.
    for (float& value : values) value *= factor;
    return values;
  }
  const size_t bytes = values.size() * sizeof(float);
  float* on_device = nullptr;
  Check(cudaMalloc(&on_device, bytes));
  Check(cudaMemcpy(on_device, values.data(), bytes, cudaMemcpyHostToDevice));
  ScaleKernel<<<(values.size() + 255) / 256, 256>>>(on_device, values.size(), factor);
  Check(cudaGetLastError());
  Check(cudaMemcpy(values.data(), on_device, bytes, cudaMemcpyDeviceToHost));
  Check(cudaFree(on_device));
  return values;
}
