// Runs networks of dense layers.
#ifndef MINIRT_H
#define MINIRT_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int inputs, outputs;
  const float *weights;  // a row of `inputs` values for each output
  const float *bias;
  bool relu;
} minirt_layer;

typedef enum {
  MINIRT_OK,
  MINIRT_NOT_BUILT,
  MINIRT_NO_DEVICE,
  MINIRT_DEVICE_ERROR,
  MINIRT_BAD_SHAPE,
  MINIRT_NO_MEMORY,
  MINIRT_NOT_A_NUMBER,
} minirt_status;

const char *minirt_message(minirt_status status);

// The names of this build's backends, from index 0; then NULL.
const char *minirt_backend(int index);

// Passes `batch` rows of `input` through the layers, and writes as many rows to `output`.
minirt_status minirt_run(const char *backend, const minirt_layer *layers, int count, int batch, const float *input,
                         float *output);

#ifdef __cplusplus
}
#endif

#endif
