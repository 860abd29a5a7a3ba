// Optimal one-to-one matching on a sparse table of gains.
#pragma once

#include <span>
#include <vector>

namespace otif {

struct Pairing {
  int row, column;
  float gain;  // over leaving both the row and the column unmatched
};

constexpr int kUnmatched = -1;

// The column of each row, or kUnmatched, such that the summed gain is the largest possible.
std::vector<int> assign(std::span<const Pairing> pairings, int rows, int columns);

}  // namespace otif
