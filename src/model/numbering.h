#pragma once

#include <cstdint>
#include <tuple>

#include "base/hash.h"
#include "model/table.h"

namespace truestack {

// Numbers distinct tuples of ids and integers from 0, in the order of their arrival.
template <typename... Parts>
class Numbering {
 public:
  uint32_t number(Parts... parts) { return index_of(rows_.intern(Row{true, parts...})) - 1; }

 private:
  enum class Id : uint32_t { None };
  using Row = std::tuple<bool, Parts...>;  // the flag keeps all keys apart from the empty row
  struct Hash {
    size_t operator()(const Row& row) const { return std::apply(hash_values<bool, Parts...>, row); }
  };

  InternTable<Id, Row, Hash> rows_;
};

}  // namespace truestack
