#include "backends.h"

namespace {

constexpr int kThreadsPerBlock = 128;

// One thread for each value of the output.
__global__ void dense(minirt_layer layer, int batch, const float *input, float *output) {
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned row = index / layer.outputs, unit = index % layer.outputs;
  if (row >= unsigned(batch)) return;
  float sum = layer.bias[unit];
  for (int i = 0; i < layer.inputs; i++) sum += input[row * layer.inputs + i] * layer.weights[unit * layer.inputs + i];
  output[index] = layer.relu && sum < 0 ? 0 : sum;
}

// Floats on the GPU. `data` is null if there was no room.
struct Buffer {
  explicit Buffer(int count) : bytes(count * sizeof(float)) {
    if (cudaMalloc(&data, bytes) != cudaSuccess) data = nullptr;
  }
  Buffer(const Buffer &) = delete;
  ~Buffer() { cudaFree(data); }

  bool upload(const float *from) { return cudaMemcpy(data, from, bytes, cudaMemcpyHostToDevice) == cudaSuccess; }
  bool download(float *to) { return cudaMemcpy(to, data, bytes, cudaMemcpyDeviceToHost) == cudaSuccess; }

  size_t bytes;
  float *data;
};

}  // namespace

minirt_status minirt_dense_cuda(const minirt_layer *layer, int batch, const float *input, float *output) {
  int devices = 0;
  switch (cudaGetDeviceCount(&devices)) {
    case cudaSuccess: break;
    case cudaErrorNoDevice:
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary: return MINIRT_NO_DEVICE;
    default: return MINIRT_DEVICE_ERROR;
  }

  int values = batch * layer->outputs;
  Buffer weights(layer->outputs * layer->inputs), bias(layer->outputs), in(batch * layer->inputs), out(values);
  if (!weights.data || !bias.data || !in.data || !out.data) return MINIRT_NO_MEMORY;
  if (!weights.upload(layer->weights) || !bias.upload(layer->bias) || !in.upload(input)) return MINIRT_DEVICE_ERROR;

  minirt_layer on_device = {layer->inputs, layer->outputs, weights.data, bias.data, layer->relu};
  dense<<<(values - 1) / kThreadsPerBlock + 1, kThreadsPerBlock>>>(on_device, batch, in.data, out.data);
  return cudaGetLastError() == cudaSuccess && out.download(output) ? MINIRT_OK : MINIRT_DEVICE_ERROR;
}
