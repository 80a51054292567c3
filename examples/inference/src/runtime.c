#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"

static const struct {
  const char *name;
  minirt_dense *dense;
} backends[] = {
    {"cpu", minirt_dense_cpu},
#ifdef WITH_BLAS
    {"blas", minirt_dense_blas},
#endif
#ifdef WITH_CUDA
    {"cuda", minirt_dense_cuda},
#endif
};

const char *minirt_backend(int index) {
  return (size_t)index < sizeof backends / sizeof *backends ? backends[index].name : NULL;
}

const char *minirt_message(minirt_status status) {
  switch (status) {
    case MINIRT_OK: return "done";
    case MINIRT_NOT_BUILT: return "this build has no such backend";
    case MINIRT_NO_DEVICE: return "there is no GPU with a driver for this CUDA";
    case MINIRT_DEVICE_ERROR: return "the GPU reported an error";
    case MINIRT_BAD_SHAPE: return "the sizes of the layers do not fit";
    case MINIRT_NO_MEMORY: return "out of memory";
    case MINIRT_NOT_A_NUMBER: return "a result is not a number";
  }
  return "unknown status";
}

// Whether the bytes of a matrix can be counted in an `int`.
static bool fits(int rows, int columns) {
  return rows > 0 && columns > 0 && rows <= INT_MAX / (int)sizeof(float) / columns;
}

static bool has_good_shapes(const minirt_layer *layers, int count, int batch) {
  for (int i = 0; i < count; i++) {
    int inputs = layers[i].inputs, outputs = layers[i].outputs;
    if (!fits(outputs, inputs) || !fits(batch, inputs) || !fits(batch, outputs)) return false;
    if (i > 0 && inputs != layers[i - 1].outputs) return false;
  }
  return count > 0;
}

static minirt_status run_layer(int backend, const minirt_layer *layer, int batch, const float *input, float *output) {
#ifdef WITH_TRACE
  fprintf(stderr, "%s: dense %d -> %d\n", backends[backend].name, layer->inputs, layer->outputs);
#endif
  minirt_status status = backends[backend].dense(layer, batch, input, output);
#ifdef WITH_NAN_CHECK
  for (int i = 0; status == MINIRT_OK && i < batch * layer->outputs; i++) {
    if (isnan(output[i])) status = MINIRT_NOT_A_NUMBER;
  }
#endif
  return status;
}

minirt_status minirt_run(const char *name, const minirt_layer *layers, int count, int batch, const float *input,
                         float *output) {
  int backend = 0;
  while (minirt_backend(backend) && strcmp(minirt_backend(backend), name) != 0) backend++;
  if (!minirt_backend(backend)) return MINIRT_NOT_BUILT;
  if (!has_good_shapes(layers, count, batch)) return MINIRT_BAD_SHAPE;

  minirt_status status = MINIRT_OK;
  float *previous = NULL;
  for (int i = 0; i < count && status == MINIRT_OK; i++) {
    bool is_last = i == count - 1;
    float *result = is_last ? output : malloc(sizeof(float) * batch * layers[i].outputs);
    status = result ? run_layer(backend, &layers[i], batch, previous ? previous : input, result) : MINIRT_NO_MEMORY;
    free(previous);
    previous = is_last ? NULL : result;
  }
  free(previous);
  return status;
}
