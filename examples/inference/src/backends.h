// A backend is one function, which computes one layer.
#ifndef MINIRT_BACKENDS_H
#define MINIRT_BACKENDS_H

#include <minirt/minirt.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef minirt_status minirt_dense(const minirt_layer *layer, int batch, const float *input, float *output);

minirt_dense minirt_dense_cpu, minirt_dense_blas, minirt_dense_cuda;

#ifdef __cplusplus
}
#endif

#endif
