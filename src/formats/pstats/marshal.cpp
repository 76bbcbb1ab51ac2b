#include "formats/pstats/marshal.h"

#include <bit>
#include <cmath>

#include "formats/io/limits.h"

namespace truestack::pstats {
namespace {

constexpr unsigned kReferable = 0x80;
constexpr uint32_t kUnfinished = UINT32_MAX;

}  // namespace

void Unmarshaller::open_dict() {
  const uint8_t code = reader_.byte();
  expect((code & ~kReferable) == '{');
  if ((code & kReferable) != 0) references_.push_back(kUnfinished);
}

uint32_t Unmarshaller::read(unsigned depth) {
  kNestingLimit.check(depth, name_);
  kTableLimit.check(++reads_, name_);
  const uint8_t code = reader_.byte();
  if (code == 'r') {
    const uint64_t index = reader_.integer(4);
    expect(index < references_.size() && references_[index] != kUnfinished);
    return references_[index];
  }
  // An object is numbered when it starts.
  const size_t slot = references_.size();
  if ((code & kReferable) != 0) references_.push_back(kUnfinished);
  Object object = read_body(static_cast<char>(code & ~kReferable), depth);
  const auto id = static_cast<uint32_t>(objects_.size());
  objects_.push_back(std::move(object));
  if ((code & kReferable) != 0) references_[slot] = id;
  return id;
}

Unmarshaller::Object Unmarshaller::read_body(char code, unsigned depth) {
  const auto number = [](double value) {
    expect(std::abs(value) < 1e30);
    return Object{.type = Type::Number, .number = value};
  };
  switch (code) {
    case '0':
      return {.type = Type::End};
    case 'N':
      return {};
    case 'F':
    case 'T':
      return number(code == 'T' ? 1 : 0);
    case 'i':
      return number(static_cast<int32_t>(reader_.integer(4)));
    case 'I':  // Python 2
      return number(static_cast<double>(static_cast<int64_t>(reader_.integer(8))));
    case 'l':
      return number(read_big_integer());
    case 'g':
      return number(std::bit_cast<double>(reader_.integer(8)));
    case 'z':
    case 'Z':
      return {.type = Type::Text, .text = reader_.bytes(reader_.byte())};
    case 'a':
    case 'A':
    case 's':
    case 'u':
      return {.type = Type::Text, .text = reader_.bytes(reader_.integer(4))};
    case 't':
      return {.type = Type::Text,
              .text = interned_.emplace_back(reader_.bytes(reader_.integer(4)))};
    case 'R': {  // Python 2
      const uint64_t index = reader_.integer(4);
      expect(index < interned_.size());
      return {.type = Type::Text, .text = interned_[index]};
    }
    case ')':
      return read_items(Type::Tuple, reader_.byte(), depth);
    case '(':
    case '[':
      return read_items(Type::Tuple, reader_.integer(4), depth);
    case '{':
      return read_items(Type::Dict, UINT64_MAX, depth);
    default:
      throw Malformed();
  }
}

Unmarshaller::Object Unmarshaller::read_items(Type type, uint64_t count, unsigned depth) {
  Object object{.type = type};
  for (; count > 0; --count) {
    const uint32_t item = read(depth + 1);
    if (objects_[item].type == Type::End) {
      expect(type == Type::Dict && object.items.size() % 2 == 0);
      break;
    }
    object.items.push_back(item);
  }
  return object;
}

double Unmarshaller::read_big_integer() {
  const auto digits = static_cast<int32_t>(reader_.integer(4));
  expect(digits > -8 && digits < 8);
  double value = 0;
  for (int i = 0; i < std::abs(digits); ++i) {
    value += std::ldexp(static_cast<double>(reader_.integer(2)), 15 * i);
  }
  return digits < 0 ? -value : value;
}

}  // namespace truestack::pstats
