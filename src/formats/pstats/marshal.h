#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/io/bytes.h"

namespace truestack::pstats {

// Reads the part of Python's `marshal` that pstats files use. Throws Malformed.
class Unmarshaller {
 public:
  enum class Type : uint8_t { End, None, Number, Text, Tuple, Dict };

  struct Object {
    Type type = Type::None;
    double number = 0;
    std::string_view text;
    std::vector<uint32_t> items;  // of a dict: key, value, key, value
  };

  // `name` is for errors.
  Unmarshaller(std::string_view bytes, std::string name) : reader_(bytes), name_(std::move(name)) {}

  // The file is one dict. Its items are read one by one, so that a cut loses only the last.
  void open_dict();

  // The next object; one of type End closes the dict.
  uint32_t next() { return read(0); }

  // Reading more invalidates the reference.
  const Object& operator[](uint32_t id) const { return objects_[id]; }

 private:
  uint32_t read(unsigned depth);
  Object read_body(char code, unsigned depth);
  Object read_items(Type type, uint64_t count, unsigned depth);
  double read_big_integer();

  ByteReader reader_;
  std::string name_;
  std::vector<Object> objects_;
  std::vector<uint32_t> references_;
  std::vector<std::string_view> interned_;
  uint64_t reads_ = 0;
};

}  // namespace truestack::pstats
