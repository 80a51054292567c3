// Prints, as C, a layer that scores how near the lit segments of a display are to each digit.
#include <stdio.h>
#include <string.h>

static const char *const digits[] = {"abcdef", "bc",     "abdeg", "abcdg",   "bcfg",
                                     "acdfg",  "acdefg", "abc",   "abcdefg", "abcdfg"};

int main(void) {
  puts("static const float weights[] = {");
  for (int digit = 0; digit < 10; digit++) {
    for (char segment = 'a'; segment <= 'g'; segment++) printf("%d,", strchr(digits[digit], segment) ? 1 : -1);
  }
  puts("};\nstatic const float bias[] = {");
  for (int digit = 0; digit < 10; digit++) printf("%d,", 7 - (int)strlen(digits[digit]));
  puts("};\nstatic const minirt_layer model = {7, 10, weights, bias, false};");
  return 0;
}
