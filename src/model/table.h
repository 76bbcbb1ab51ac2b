#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace truestack {

template <typename Id>
constexpr uint32_t index_of(Id id) {
  return static_cast<uint32_t>(id);
}

// Rows numbered in the order of their arrival. Row 0 is always the default value, and its id,
// `Id::None`, stands for "not known" or "nothing". Adding a row invalidates references to rows.
template <typename Id, typename Row>
class Table {
 public:
  Id add(Row row) {
    rows_.push_back(std::move(row));
    return static_cast<Id>(rows_.size() - 1);
  }
  Row& operator[](Id id) { return rows_[index_of(id)]; }
  const Row& operator[](Id id) const { return rows_[index_of(id)]; }

  // Counts row 0.
  size_t size() const { return rows_.size(); }

 private:
  std::vector<Row> rows_ = std::vector<Row>(1);
};

// Finds rows that are kept elsewhere and numbered from 1. Open addressing: 8 to 16 bytes a row.
class RowIndex {
 public:
  // The number of the row that `is_it`, or 0, which the caller then replaces with a new row's.
  template <typename Fits>
  uint32_t& slot(size_t hash, Fits is_it) {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at] != 0 && !is_it(slots_[at])) at = (at + 1) & mask;
    return slots_[at];
  }

  bool has_room(size_t rows) const { return rows * 2 < slots_.size(); }

  // Kept out of line, so that a lookup stays short.
  template <typename HashOf>
  [[gnu::noinline]] void grow(size_t rows, HashOf hash_of) {
    slots_.assign(slots_.size() * 2, 0);
    for (uint32_t row = 1; row <= rows; ++row)
      slot(hash_of(row), [](uint32_t) { return false; }) = row;
  }

 private:
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(16);
};

// A Table in which equal rows share one id. `Hash` takes a Row, or any key comparable with one.
template <typename Id, typename Row, typename Hash>
class InternTable {
 public:
  template <typename Key = Row>
  Id intern(const Key& key) {
    if (rows_[Id::None] == key) return Id::None;
    uint32_t& slot = index_.slot(Hash{}(key), [&](uint32_t row) { return rows_[Id{row}] == key; });
    if (slot != 0) return Id{slot};
    const uint32_t added = slot = index_of(rows_.add(Row(key)));
    if (!index_.has_room(added))
      index_.grow(added, [&](uint32_t row) { return Hash{}(rows_[Id{row}]); });
    return Id{added};
  }
  const Row& operator[](Id id) const { return rows_[id]; }

  // Counts row 0.
  size_t size() const { return rows_.size(); }

 private:
  Table<Id, Row> rows_;
  RowIndex index_;
};

}  // namespace truestack
