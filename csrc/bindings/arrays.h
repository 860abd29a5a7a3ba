// NumPy arrays to spans and back, for every binding.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cstring>
#include <span>
#include <stdexcept>
#include <vector>

namespace otif {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Throws ValueError in Python.
inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

template <class T>
std::span<const T> values(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// Views an (N, K) array as N structs of K fields of type T.
template <class Row, class T>
std::span<const Row> rows(const Array<T>& array) {
  require(array.ndim() == 2 && array.shape(1) * sizeof(T) == sizeof(Row), "array has the wrong shape");
  return {reinterpret_cast<const Row*>(array.data()), static_cast<size_t>(array.shape(0))};
}

// Copies numbers to an (N,) array, or structs of K fields of type T to an (N, K) array.
template <class T, class Row>
Array<T> to_array(const std::vector<Row>& items) {
  std::vector<size_t> shape{items.size()};
  if (sizeof(Row) != sizeof(T)) shape.push_back(sizeof(Row) / sizeof(T));
  Array<T> array(shape);
  if (!items.empty()) std::memcpy(array.mutable_data(), items.data(), items.size() * sizeof(Row));
  return array;
}

}  // namespace otif
