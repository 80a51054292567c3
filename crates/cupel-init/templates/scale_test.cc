#include <cstdio>

#include "scale.h"

int main() {
  if (Scale({1, -2}, 3) != std::vector<float>{3, -6}) {
    std::puts("Scale({1, -2}, 3) is not {3, -6}");
    return 1;
  }
}
