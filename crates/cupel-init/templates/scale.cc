#include "scale.h"

std::vector<float> Scale(std::vector<float> values, float factor) {
  for (float& value : values) value *= factor;
  return values;
}
