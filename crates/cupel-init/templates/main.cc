#include <cstdio>

#include "scale.h"

int main() {
  for (float value : Scale({1, 2, 3}, 2)) std::printf("%g\n", value);
}
