#pragma once

#include <vector>

// Multiplies each value by `factor`.
std::vector<float> Scale(std::vector<float> values, float factor);
