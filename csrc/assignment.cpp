#include "assignment.h"

#include <algorithm>
#include <limits>

namespace otif {
namespace {

constexpr double kUnreached = std::numeric_limits<double>::infinity();

// Shortest augmenting paths with column prices. Row r also owns a column `columns + r` of cost 0, which
// stands for "unmatched". A search touches only the few columns that its row competes for.
class Solver {
 public:
  Solver(std::span<const Pairing> pairings, int rows, int columns)
      : starts_(rows + 1), held_(rows), columns_(columns + rows) {
    for (const Pairing& pairing : pairings) starts_[pairing.row] += pairing.gain > 0;
    for (int row = 0, end = 0; row <= rows; ++row) starts_[row] = end += starts_[row] + (row < rows);
    edges_.resize(starts_[rows]);
    for (int row = 0; row < rows; ++row) edges_[--starts_[row]] = {row, columns + row, 0};
    for (const Pairing& pairing : pairings) {
      if (pairing.gain > 0) edges_[--starts_[pairing.row]] = pairing;
    }
  }

  void add(int row) {
    relax(row, 0);
    int end = settle_nearest();
    while (columns_[end].row != kUnmatched) {
      const Column& taken = columns_[end];
      relax(taken.row, taken.distance + edges_[held_[taken.row]].gain + taken.price);
      end = settle_nearest();
    }
    const double length = columns_[end].distance;
    flip_path(row, end);
    for (int index : reached_) {
      Column& column = columns_[index];
      if (column.settled) column.price += column.distance - length;
      column.distance = kUnreached;
      column.settled = false;
    }
    reached_.clear();
  }

  int column_of(int row) const { return edges_[held_[row]].column; }

 private:
  struct Column {
    double price = 0, distance = kUnreached;
    int row = kUnmatched, via_edge = 0;
    bool settled = false;
  };

  void relax(int row, double distance_to_row) {
    for (int edge = starts_[row]; edge < starts_[row + 1]; ++edge) {
      Column& column = columns_[edges_[edge].column];
      const double distance = distance_to_row - edges_[edge].gain - column.price;
      if (column.settled || distance >= column.distance) continue;
      if (column.distance == kUnreached) reached_.push_back(edges_[edge].column);
      column.distance = distance;
      column.via_edge = edge;
    }
  }

  int settle_nearest() {
    const int nearest = *std::ranges::min_element(reached_, {}, [&](int index) {
      return columns_[index].settled ? kUnreached : columns_[index].distance;
    });
    columns_[nearest].settled = true;
    return nearest;
  }

  void flip_path(int first_row, int column) {
    for (int row = kUnmatched; row != first_row;) {
      const int edge = columns_[column].via_edge;
      columns_[column].row = row = edges_[edge].row;
      column = column_of(row);
      held_[row] = edge;
    }
  }

  std::vector<int> starts_, held_, reached_;
  std::vector<Pairing> edges_;
  std::vector<Column> columns_;
};

}  // namespace

std::vector<int> assign(std::span<const Pairing> pairings, int rows, int columns) {
  std::vector<int> matches(rows, kUnmatched);
  if (pairings.empty()) return matches;
  Solver solver(pairings, rows, columns);
  for (int row = 0; row < rows; ++row) solver.add(row);
  for (int row = 0; row < rows; ++row) {
    if (solver.column_of(row) < columns) matches[row] = solver.column_of(row);
  }
  return matches;
}

}  // namespace otif
