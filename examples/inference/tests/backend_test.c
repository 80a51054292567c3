// Compares the results of the backend that the argument names with the CPU's.
#include <minirt/minirt.h>
#include <stdio.h>
#include <stdlib.h>

// None is a multiple of a block's threads.
enum { BATCH = 19, INPUTS = 37, HIDDEN = 45, OUTPUTS = 11 };

// Small whole numbers keep every sum exact, so the results must be equal in whatever order they are added.
static void fill(float *values, int count) {
  static unsigned state = 1;
  for (int i = 0; i < count; i++) {
    state = state * 1664525u + 1013904223u;
    values[i] = (int)(state >> 29) - 4;
  }
}

// The summary of the tests shows what is written to this file.
static int skip(const char *reason) {
  const char *path = getenv("TEST_WARNINGS_OUTPUT_FILE");
  FILE *warnings = path ? fopen(path, "w") : NULL;
  fprintf(warnings ? warnings : stderr, "skipped: %s\n", reason);
  return warnings ? fclose(warnings) : 0;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  static float input[BATCH * INPUTS], first[HIDDEN * INPUTS], second[OUTPUTS * HIDDEN], bias[HIDDEN + OUTPUTS];
  static float wanted[BATCH * OUTPUTS], got[BATCH * OUTPUTS];
  fill(input, BATCH * INPUTS);
  fill(first, HIDDEN * INPUTS);
  fill(second, OUTPUTS * HIDDEN);
  fill(bias, HIDDEN + OUTPUTS);
  const minirt_layer layers[] = {{INPUTS, HIDDEN, first, bias, true}, {HIDDEN, OUTPUTS, second, bias + HIDDEN, false}};

  minirt_status status = minirt_run("cpu", layers, 2, BATCH, input, wanted);
  if (status == MINIRT_OK) status = minirt_run(argv[1], layers, 2, BATCH, input, got);
  if (status == MINIRT_NO_DEVICE) return skip(minirt_message(status));
  if (status != MINIRT_OK) {
    fprintf(stderr, "%s\n", minirt_message(status));
    return 1;
  }
  for (int i = 0; i < BATCH * OUTPUTS; i++) {
    if (got[i] != wanted[i]) {
      fprintf(stderr, "value %d is %g, but the CPU's is %g\n", i, got[i], wanted[i]);
      return 1;
    }
  }
  printf("%d values equal the CPU's\n", BATCH * OUTPUTS);
  return 0;
}
