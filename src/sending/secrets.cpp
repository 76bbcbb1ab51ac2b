#include "sending/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

// Any run of this many bytes of a secret is hidden.
constexpr size_t kPieceBytes = 8;
// A shorter secret, such as the tenant "1", is hidden only where it is a whole word.
constexpr size_t kShortestWithinWord = 4;
constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string base64_decoded(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  uint32_t count = 0;
  for (const char c : text.substr(0, text.find_first_not_of(kBase64))) {
    bits = bits << 6U | static_cast<uint32_t>(kBase64.find(c));
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// What the start of some text stands for, and how many of its bytes do.
struct Token {
  std::string meaning;
  size_t size = 1;
};

Token literal(std::string_view text) { return {std::string(1, text[0])}; }

// As URLs, JSON, string literals and HTML write a character.
Token unescaped(std::string_view text) {
  struct Escape {
    std::string_view start;
    size_t digits;  // 0 for all up to a ';'
    int base;
  };
  constexpr auto kEscapes = std::to_array<Escape>(
      {{"%", 2, 16}, {"\\x", 2, 16}, {"\\u", 4, 16}, {"&#x", 0, 16}, {"&#", 0, 10}});
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, const char*>>(
      {{"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}});
  for (const auto& [start, digits, base] : kEscapes) {
    if (!text.starts_with(start)) continue;
    const std::string_view rest = text.substr(start.size(), 8);
    const std::string_view number = rest.substr(0, digits != 0 ? digits : rest.find(';'));
    const auto code = parse_integer<uint32_t>(number, base);
    if (!code) continue;
    Token token{.size =
                    std::min(start.size() + number.size() + (digits == 0 ? 1 : 0), text.size())};
    if (digits == 2)
      token.meaning += static_cast<char>(*code);
    else
      append_utf8(token.meaning, *code);
    return token;
  }
  for (const auto& [name, meaning] : kNamed) {
    if (text.starts_with(name)) return {meaning, name.size()};
  }
  return text.size() > 1 && text[0] == '\\' ? Token{std::string(1, text[1]), 2} : literal(text);
}

Token from_base64(std::string_view text) {
  const size_t size = std::min(text.find_first_not_of(kBase64), text.size());
  return size == 0 ? literal(text) : Token{base64_decoded(text), size};
}

bool is_in_word(std::string_view text, size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

// One way to read some text.
class Reading {
 public:
  Reading(std::string_view text, Token (*next)(std::string_view)) {
    for (size_t at = 0; at < text.size();) {
      const Token token = next(text.substr(at));
      meaning_ += token.meaning;
      spans_.resize(meaning_.size(), {at, at + token.size});
      at += token.size;
    }
  }

  // Marks the bytes of the text that stand for `piece`.
  void mark(const std::string& piece, std::vector<bool>& marks) const {
    for (size_t at = meaning_.find(piece); at != std::string::npos;
         at = meaning_.find(piece, at + 1)) {
      const size_t end = at + piece.size();
      if (piece.size() < kShortestWithinWord &&
          ((at != 0 && is_in_word(meaning_, at - 1)) || is_in_word(meaning_, end)))
        continue;
      for (size_t i = spans_[at].first; i < spans_[end - 1].second; ++i) marks[i] = true;
    }
  }

 private:
  std::string meaning_;
  std::vector<std::pair<size_t, size_t>> spans_;  // in the text, for each byte of the meaning
};

}  // namespace

void Secrets::add(std::string_view secret) {
  std::vector<std::string_view> forms = split_fields(secret, ' ');
  if (forms.size() == 2 && (forms[0] == "Basic" || forms[0] == "basic")) {
    const std::string pair = base64_decoded(forms[1]);
    add(pair.substr(pair.find(':') + 1));
  }
  if (forms.size() > 1) forms.push_back(secret);
  for (const std::string_view form : forms) {
    const size_t size = std::min(form.size(), kPieceBytes);
    for (size_t at = 0; at + size <= form.size(); ++at) pieces_.emplace_back(form.substr(at, size));
  }
}

std::string Secrets::hide(std::string_view text) const {
  std::vector<bool> is_secret(text.size());
  for (const auto next : {literal, unescaped, from_base64}) {
    const Reading reading(text, next);
    for (const std::string& piece : pieces_) reading.mark(piece, is_secret);
  }
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!is_secret[i])
      shown += text[i];
    else if (i == 0 || !is_secret[i - 1])
      shown += "***";
  }
  return shown;
}

}  // namespace truestack
