#include "backends.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

static float dot(const float *a, const float *b, int count) {
  float sum = 0;
  int i = 0;
#ifdef __aarch64__
  float32x4_t sums = vdupq_n_f32(0);
  for (; i + 4 <= count; i += 4) sums = vfmaq_f32(sums, vld1q_f32(a + i), vld1q_f32(b + i));
  sum = vaddvq_f32(sums);
#endif
  for (; i < count; i++) sum += a[i] * b[i];
  return sum;
}

minirt_status minirt_dense_cpu(const minirt_layer *layer, int batch, const float *input, float *output) {
  for (int row = 0; row < batch; row++, input += layer->inputs) {
    for (int unit = 0; unit < layer->outputs; unit++) {
      float sum = layer->bias[unit] + dot(input, layer->weights + unit * layer->inputs, layer->inputs);
      *output++ = layer->relu && sum < 0 ? 0 : sum;
    }
  }
  return MINIRT_OK;
}
