#include "cpython/objects/repr.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/quantity.h"
#include "base/text.h"

namespace truestack {
namespace {

constexpr size_t kMaxLength = 160;  // after which no further item is begun
constexpr size_t kMaxShownCharacters = 100;
constexpr size_t kMaxItems = 12;
constexpr size_t kMaxIntDigits = 12;
constexpr int kMaxNesting = 3;
constexpr unsigned kBitsPerDigit = 30;
constexpr std::string_view kMore = "…";

// Entries of a dict that were removed still take a place.
constexpr size_t kSearchedEntries = 1024;

void append_escaped(std::string& out, char32_t character, char quote, bool is_bytes) {
  constexpr std::string_view kSpecial = "\n\r\t\\";
  constexpr std::string_view kLetters = "nrt\\";
  const size_t special =
      character < 0x80 ? kSpecial.find(static_cast<char>(character)) : std::string_view::npos;
  if (special != std::string_view::npos) {
    out += {'\\', kLetters[special]};
  } else if (character == static_cast<char32_t>(quote)) {
    out += {'\\', quote};
  } else if (character < 0x20 || (character >= 0x7F && (is_bytes || character <= 0xA0))) {
    out += fmt::format("\\x{:02x}", static_cast<uint32_t>(character));
  } else {
    append_utf8(out, character);
  }
}

std::string quoted(std::string_view text, size_t length, bool is_bytes) {
  const bool prefers_double =
      text.find('\'') != std::string_view::npos && text.find('"') == std::string_view::npos;
  const char quote = prefers_double ? '"' : '\'';
  std::string out = is_bytes ? std::string{'b', quote} : std::string{quote};
  for (size_t i = 0; i < kMaxShownCharacters && !text.empty(); ++i) {
    const char32_t character = is_bytes ? static_cast<uint8_t>(text[0]) : take_code_point(text);
    if (is_bytes) text.remove_prefix(1);
    append_escaped(out, character, quote, is_bytes);
  }
  out += quote;
  if (length <= kMaxShownCharacters) return out;
  return fmt::format("{}{} ({} {})", out, kMore, format_count(length),
                     is_bytes ? "bytes" : "characters");
}

// `digits` are in base 2**30, the lowest first.
std::string decimal(std::vector<uint32_t> digits) {
  std::string text;
  do {
    uint64_t remainder = 0;
    for (size_t i = digits.size(); i-- > 0;) {
      const uint64_t value = remainder << kBitsPerDigit | digits[i];
      digits[i] = static_cast<uint32_t>(value / 10);
      remainder = value % 10;
    }
    text.insert(text.begin(), static_cast<char>('0' + remainder));
    while (!digits.empty() && digits.back() == 0) digits.pop_back();
  } while (!digits.empty());
  return text;
}

class Speller {
 public:
  explicit Speller(Heap& heap) : heap_(heap), layout_(heap.layout()), objects_(heap.objects()) {}

  std::string spell(Address object) {
    const std::vector<std::string> lineage = heap_.lineage(object);
    if (lineage.front().empty()) return "<unreadable>";
    const size_t before = length_;
    std::optional<std::string> text;
    open_.push_back(object);
    for (auto base = lineage.begin(); base != lineage.end() && !text; ++base) {
      text = spell_as(*base, object);
      const std::string& name = lineage.front();
      if (text && base != lineage.begin() && !text->starts_with('<'))
        text = fmt::format("{}({})", name.substr(name.rfind('.') + 1), *text);
    }
    open_.pop_back();
    length_ = before + text.value_or("").size();
    return text.value_or("");
  }

 private:
  size_t number_at(Address object, int32_t field) { return value_of(heap_.field(object, field)); }

  std::optional<std::string> spell_as(std::string_view type, Address object) {
    if (type == "NoneType") return "None";
    if (type == "bool") return integer(object) == "0" ? "False" : "True";
    if (type == "int") return integer(object);
    if (type == "float") return real(object);
    if (type == "str") return string(object);
    if (type == "bytes") return bytes(object, object + layout_.bytes_data);
    if (type == "bytearray")
      return "bytearray(" + bytes(object, heap_.field(object, layout_.bytearray_data)) + ")";
    if (type == "list" || type == "tuple") return sequence(object, type == "list");
    if (type == "set" || type == "frozenset") return set(object, type);
    if (type == "dict") return dict(object);
    if (type == "type") return fmt::format("<class '{}'>", objects_.type_name(object));
    if (type == "function")
      return fmt::format("<function {}>", heap_.text(heap_.field(object, layout_.function_name)));
    if (type == "module")
      return fmt::format("<module '{}'>", heap_.text(heap_.attribute(object, "__name__")));
    // Its arguments follow its __dict__.
    if (type == "BaseException")
      return items_of(heap_.field(object, layout_.object_body + kPointerSize));
    if (type == "object") return instance(object);
    return std::nullopt;
  }

  std::string integer(Address object) {
    const auto tag = static_cast<int64_t>(number_at(object, layout_.int_tag));
    // Before 3.12 the count of digits has the sign; then the tag's low bits have it.
    const bool is_negative = layout_.int_tag_shift == 0 ? tag < 0 : tag % 4 == 2;
    const uint64_t count = (tag < 0 ? -static_cast<uint64_t>(tag) : static_cast<uint64_t>(tag)) >>
                           static_cast<unsigned>(layout_.int_tag_shift);
    if (count > kMaxIntDigits) {
      return fmt::format("<int of over {} bits>", format_count((count - 1) * kBitsPerDigit));
    }
    std::vector<uint32_t> digits(count);
    if (!heap_.memory().read({object + layout_.int_digits, count * sizeof(uint32_t)},
                             digits.data()))
      return "<unreadable>";
    return (is_negative ? "-" : "") + decimal(std::move(digits));
  }

  std::string real(Address object) {
    const auto value = heap_.memory().read<double>(object + layout_.float_value);
    if (!value) return "<unreadable>";
    const std::string text = std::isnan(*value) ? "nan" : fmt::format("{}", *value);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }

  std::string string(Address object) {
    const auto content = objects_.string(object);
    return content ? quoted(content->text, number_at(object, layout_.string_length), false)
                   : "<unreadable>";
  }

  std::string bytes(Address object, Address data) {
    const size_t size = number_at(object, layout_.object_size);
    const auto content = heap_.memory().bytes({data, std::min(size, kMaxShownCharacters)});
    return content ? quoted(*content, size, true) : "<unreadable>";
  }

  // Whether the object at hand is too deep, or inside itself.
  bool is_closed() const {
    return open_.size() > kMaxNesting || std::ranges::count(open_, open_.back()) > 1;
  }

  template <typename Item, typename Spell>
  std::string list(const std::vector<Item>& items, size_t total, Spell spell_item) {
    if (total != 0 && is_closed()) return std::string(kMore);
    std::string text;
    size_t shown = 0;
    for (; shown < std::min(items.size(), kMaxItems) && length_ < kMaxLength; ++shown)
      text += (shown == 0 ? "" : ", ") + spell_item(items[shown]);
    if (shown >= total) return text;
    return shown == 0 ? std::string(kMore)
                      : fmt::format("{}, {} {} more", text, kMore, format_count(total - shown));
  }

  std::string list(const std::vector<Address>& items, size_t total) {
    return list(items, total, [&](Address item) { return spell(item); });
  }

  std::string items_of(Address sequence) {
    return list(objects_.sequence_items(sequence, kMaxItems),
                number_at(sequence, layout_.object_size));
  }

  std::string sequence(Address object, bool is_list) {
    if (is_list) return "[" + items_of(object) + "]";
    return "(" + items_of(object) + (number_at(object, layout_.object_size) == 1 ? ",)" : ")");
  }

  std::string set(Address object, std::string_view type) {
    const size_t size = number_at(object, layout_.set_used);
    if (size == 0) return fmt::format("{}()", type);
    const std::string items = "{" + list(objects_.set_items(object, kMaxItems), size) + "}";
    return type == "set" ? items : fmt::format("{}({})", type, items);
  }

  std::string dict(Address object) {
    const auto pair = [&](const DictItem& item) {
      const std::string key = spell(item.key);
      return key + ": " + spell(item.value);
    };
    return "{" +
           list(objects_.dict_items(object, kSearchedEntries), number_at(object, layout_.dict_used),
                pair) +
           "}";
  }

  // The attributes of an instance inside another value would crowd out the rest.
  std::string instance(Address object) {
    const std::string head = fmt::format("<{} at {:#x}", heap_.type_name(object), value_of(object));
    const auto attributes =
        open_.size() == 1 ? heap_.attributes(object, kSearchedEntries) : std::vector<Named>();
    if (attributes.empty()) return head + ">";
    const auto assignment = [&](const Named& each) {
      const std::string name = each.name.substr(0, kMaxShownCharacters);
      length_ += name.size();
      return name + "=" + spell(each.value);
    };
    return head + ": " + list(attributes, attributes.size(), assignment) + ">";
  }

  Heap& heap_;
  const Layout& layout_;
  Objects& objects_;
  std::vector<Address> open_;  // the object at hand, and those that it is inside
  size_t length_ = 0;
};

}  // namespace

std::string repr(Heap& heap, Address object) { return Speller(heap).spell(object); }

}  // namespace truestack
