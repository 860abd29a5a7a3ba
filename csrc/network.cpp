#include "network.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace otif {
namespace {

float sigmoid(float value) { return 1 / (1 + std::exp(-value)); }

template <size_t Size>
std::array<float, Size> rectified_sum(std::array<float, Size> a, const std::array<float, Size>& b = {}) {
  for (size_t i = 0; i < Size; ++i) a[i] = std::max(a[i] + b[i], 0.0f);
  return a;
}

}  // namespace

template <size_t Inputs, size_t Outputs>
Dense<Inputs, Outputs>::Dense(const LayerWeights& weights) : by_input_(Inputs) {
  if (weights.weight.size() != Inputs * Outputs || weights.bias.size() != Outputs) {
    throw std::invalid_argument("a layer has the wrong size");
  }
  for (size_t i = 0; i < Inputs * Outputs; ++i) by_input_[i % Inputs][i / Inputs] = weights.weight[i];
  std::ranges::copy(weights.bias, bias_.begin());
}

template <size_t Inputs, size_t Outputs>
std::array<float, Outputs> Dense<Inputs, Outputs>::operator()(const std::array<float, Inputs>& input) const {
  std::array<float, Outputs> output = bias_;
  for (size_t i = 0; i < Inputs; ++i) {
    for (size_t o = 0; o < Outputs; ++o) output[o] += input[i] * by_input_[i][o];
  }
  return output;
}

Network::Network(const std::array<LayerWeights, kLayers>& layers)
    : step_gates_(layers[0]),
      memory_gates_(layers[1]),
      from_memory_(layers[2]),
      from_track_(layers[3]),
      no_match_(layers[4]),
      from_summary_(layers[5]),
      from_pair_(layers[6]),
      second_(layers[7]),
      score_(layers[8]) {}

// A gated recurrent unit.
Memory Network::remember(const Memory& memory, const StepFeatures& step) const {
  const auto fresh = step_gates_(step), old = memory_gates_(memory);
  Memory next;
  for (int i = 0; i < kMemorySize; ++i) {
    const float reset = sigmoid(fresh[i] + old[i]),
                keep = sigmoid(fresh[kMemorySize + i] + old[kMemorySize + i]);
    const float proposal =
        2 * sigmoid(2 * (fresh[2 * kMemorySize + i] + reset * old[2 * kMemorySize + i])) - 1;
    next[i] = proposal + keep * (memory[i] - proposal);
  }
  return next;
}

Network::Summary Network::summarise(const Memory& memory, const TrackFeatures& track) const {
  const auto summary = rectified_sum(from_memory_(memory), from_track_(track));
  return {from_summary_(summary), no_match_(summary)[0]};
}

float Network::score(const Summary& summary, const PairFeatures& pair) const {
  return score_(rectified_sum(second_(rectified_sum(from_pair_(pair), summary.for_pairs))))[0];
}

}  // namespace otif
