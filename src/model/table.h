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

// A Table in which equal rows share one id. `Hash` takes a Row, or any key comparable with one.
template <typename Id, typename Row, typename Hash>
class InternTable {
 public:
  template <typename Key = Row>
  Id intern(const Key& key) {
    if (rows_[Id::None] == key) return Id::None;
    if (rows_.size() * 2 > slots_.size()) grow();
    Id& slot = find_slot(key);
    if (slot == Id::None) slot = rows_.add(Row(key));
    return slot;
  }
  const Row& operator[](Id id) const { return rows_[id]; }

  // Counts row 0.
  size_t size() const { return rows_.size(); }

 private:
  template <typename Key>
  Id& find_slot(const Key& key) {
    const size_t mask = slots_.size() - 1;
    size_t at = Hash{}(key)&mask;
    while (slots_[at] != Id::None && !(rows_[slots_[at]] == key)) at = (at + 1) & mask;
    return slots_[at];
  }

  void grow() {
    slots_.assign(slots_.size() * 2, Id::None);
    for (uint32_t row = 1; row < rows_.size(); ++row) find_slot(rows_[Id{row}]) = Id{row};
  }

  Table<Id, Row> rows_;
  std::vector<Id> slots_ = std::vector<Id>(16);  // open addressing: 8 to 16 bytes a row
};

}  // namespace truestack
