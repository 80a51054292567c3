// Says which digit a seven-segment display shows.
#include <minirt/minirt.h>
#include <stdio.h>
#include <string.h>

#include "model.inc"

static int usage(void) {
  fputs("usage: read_digit SEGMENTS [BACKEND]\nsegments: the lit ones among abcdefg\nbackends:", stderr);
  for (int i = 0; minirt_backend(i); i++) fprintf(stderr, " %s", minirt_backend(i));
  fputs("\n", stderr);
  return 2;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 3 || argv[1][strspn(argv[1], "abcdefg")]) return usage();
  float lit[7] = {0}, scores[10];
  for (const char *segment = argv[1]; *segment; segment++) lit[*segment - 'a'] = 1;

  minirt_status status = minirt_run(argc == 3 ? argv[2] : "cpu", &model, 1, 1, lit, scores);
  if (status != MINIRT_OK) {
    fprintf(stderr, "read_digit: %s\n", minirt_message(status));
    return 1;
  }
  int best = 0;
  for (int digit = 1; digit < 10; digit++) {
    if (scores[digit] > scores[best]) best = digit;
  }
  printf("%d\n", best);
  return 0;
}
