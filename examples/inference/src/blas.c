#include <cblas.h>

#include "backends.h"

minirt_status minirt_dense_blas(const minirt_layer *layer, int batch, const float *input, float *output) {
  int inputs = layer->inputs, outputs = layer->outputs;
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, batch, outputs, inputs, 1, input, inputs, layer->weights, inputs,
              0, output, outputs);
  for (int i = 0; i < batch * outputs; i++) {
    float sum = output[i] + layer->bias[i % outputs];
    output[i] = layer->relu && sum < 0 ? 0 : sum;
  }
  return MINIRT_OK;
}
