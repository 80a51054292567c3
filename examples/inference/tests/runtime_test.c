#include <minirt/minirt.h>
#include <stdio.h>

static int failures;

#define CHECK(condition) ((condition) ? 0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), failures++))

int main(void) {
  const minirt_layer exclusive_or[] = {
      {2, 2, (const float[]){1, 1, 1, 1}, (const float[]){0, -1}, true},
      {2, 1, (const float[]){1, -2}, (const float[]){0}, false},
  };
  const float pairs[] = {0, 0, 0, 1, 1, 0, 1, 1};
  float out[8];
  CHECK(minirt_run("cpu", exclusive_or, 2, 4, pairs, out) == MINIRT_OK);
  CHECK(out[0] == 0 && out[1] == 1 && out[2] == 1 && out[3] == 0);

  // Wider than a vector register, with a remainder.
  const float row[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const minirt_layer squares = {9, 1, row, (const float[]){-300}, false};
  CHECK(minirt_run("cpu", &squares, 1, 1, row, out) == MINIRT_OK && out[0] == -15);

  const minirt_layer backwards[] = {exclusive_or[1], exclusive_or[0]};
  CHECK(minirt_run("cpu", backwards, 2, 4, pairs, out) == MINIRT_BAD_SHAPE);
  CHECK(minirt_run("cpu", exclusive_or, 2, 0, pairs, out) == MINIRT_BAD_SHAPE);
  CHECK(minirt_run("abacus", exclusive_or, 2, 4, pairs, out) == MINIRT_NOT_BUILT);
  return failures != 0;
}
