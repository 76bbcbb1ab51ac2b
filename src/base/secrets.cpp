#include "base/secrets.h"

#include <algorithm>
#include <cctype>
#include <optional>

namespace truestack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kMask = "***";
constexpr std::string_view kQuotes = "\"'";

enum class Syntax : uint8_t { Argument, Source };

struct Span {
  size_t from;
  size_t to;
};

bool is_upper(char c) { return std::isupper(static_cast<uint8_t>(c)) != 0; }
bool is_lower(char c) { return std::islower(static_cast<uint8_t>(c)) != 0; }
bool is_alphanumeric(char c) { return std::isalnum(static_cast<uint8_t>(c)) != 0; }
bool is_of_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-'; }

bool is_among(std::string_view word, std::string_view spaced_words) {
  return spaced_words.find(" " + std::string(word) + " ") != kNowhere;
}

// "dbPassword", "DB_PASSWORD" and "--db-password" all give "db" and "password".
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  char previous = '_';
  for (const char c : name) {
    if (is_alphanumeric(c)) {
      if (!is_alphanumeric(previous) || (is_lower(previous) && is_upper(c))) words.emplace_back();
      words.back() += static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
    }
    previous = c;
  }
  return words;
}

// The last word decides: a "password-file" is a file, and "max-tokens" a number.
bool names_secret(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty() || is_among(words.front(), " no ask use ")) return false;
  const std::string& last = words.back();
  if (last == "key") {
    return name == "--key" || std::ranges::none_of(name, is_lower) ||
           std::ranges::any_of(words, [](const std::string& word) {
             return is_among(word,
                             " access account api app auth client encryption license licence "
                             "master private secret session shared signing subscription ");
           });
  }
  for (const std::string_view end : {"password", "passwd", "passphrase", "secret", "apikey",
                                     "accesskey", "secretkey", "privatekey", "token"}) {
    if (last.ends_with(end)) return true;
  }
  return is_among(last,
                  " auth authorization bearer cookie credential credentials jwt pass pw pwd "
                  "requirepass sig signature ");
}

size_t end_at(std::string_view text, size_t from, std::string_view ends) {
  return std::min(text.find_first_of(ends, from), text.size());
}

// In "{password}", "%s" and "$PASSWORD" the secret is elsewhere.
bool is_placeholder(std::string_view value) {
  return (value.starts_with('{') && value.ends_with('}')) || value == "%s" ||
         value.starts_with("%(") || value.starts_with("${");
}

// What is inside the string literal that starts at `at`, if one does.
std::optional<Span> literal_at(std::string_view text, size_t at) {
  const size_t open = text.find_first_not_of("bBfFrRuU", at);
  if (open == kNowhere || open - at > 2 || kQuotes.find(text[open]) == kNowhere)
    return std::nullopt;
  const char quote = text[open];
  const size_t from = open + (text.substr(open).starts_with(std::string(3, quote)) ? 3 : 1);
  size_t to = from;
  while (to < text.size() && text[to] != quote) to += text[to] == '\\' ? 2 : 1;
  return Span{from, std::min(to, text.size())};
}

// Of a name that stands at `name`: in `NAME=value`, `"NAME": "value"`, `NAME: str = "value"`,
// `Authorization: value` or `getenv("NAME", "default")`.
std::optional<Span> value_of_name(std::string_view text, Span name, Syntax syntax) {
  constexpr size_t kShortestInSource = 4;  // parsers compare a `token` with ")" and "if"
  const size_t sign = text.find_first_not_of("\"'] ", name.to);
  if (sign == kNowhere) return std::nullopt;
  const bool is_default =
      text[sign] == ',' && kQuotes.find(text[name.to]) != kNowhere &&
      std::ranges::none_of(text.substr(name.from, name.to - name.from), is_lower);
  if ((text[sign] != '=' && text[sign] != ':' && !is_default) ||
      text.substr(sign).starts_with("=="))
    return std::nullopt;
  size_t start = std::min(text.find_first_not_of(' ', sign + 1), text.size());
  if (constexpr std::string_view kAnnotation = "str = ";
      text.substr(start).starts_with(kAnnotation))
    start += kAnnotation.size();

  if (syntax == Syntax::Argument && text[sign] == '=' && text.find_first_of(" ?;&(") > name.from &&
      sign == name.to)
    return Span{sign + 1, text.size()};  // the whole argument is this one setting
  if (const auto literal = literal_at(text, start)) {
    const bool is_short =
        syntax == Syntax::Source && literal->to - literal->from < kShortestInSource;
    return is_short ? std::nullopt : literal;
  }
  if (is_default) return std::nullopt;
  if (syntax == Syntax::Source) {
    const bool is_in_query =
        name.from > 0 && (text[name.from - 1] == '?' || text[name.from - 1] == '&');
    if (!is_in_query || sign != name.to) return std::nullopt;
  }
  if (text[sign] == '=') return Span{start, end_at(text, start, " &;\"'\n")};
  // As in "app.auth:create_app", a colon alone is more often part of a name.
  const bool is_header = start > sign + 1 || is_upper(text[name.from]);
  return is_header ? std::optional(Span{start, end_at(text, start, "\"'\n")}) : std::nullopt;
}

// A password may hold any character, `/` and `@` too, so it ends at the last `@`.
std::optional<Span> secret_in_url(std::string_view text, size_t from, Syntax syntax) {
  constexpr size_t kShortestToken = 16;
  const bool is_whole_argument =
      syntax == Syntax::Argument && text.substr(0, from).find_first_of(" \"'") == kNowhere;
  std::string_view url = text.substr(from);
  if (!is_whole_argument) url = url.substr(0, url.find_first_of(" \"'\n"));
  url = url.substr(0, url.find("://"));
  const size_t at = url.rfind('@');
  const size_t colon = url.find(':');
  const size_t slash = url.find('/');
  const bool has_password = colon < slash && !url.starts_with('[');
  if (at != kNowhere && has_password && colon < at) return Span{from + colon + 1, from + at};
  if (at != kNowhere && at < slash && at >= kShortestToken) return Span{from, from + at};
  // The kernel cuts a core file's command short, and the `@` may be what went.
  if (at == kNowhere && has_password && slash == kNowhere && is_whole_argument &&
      url.find_first_not_of("0123456789", colon + 1) != kNowhere &&
      url.substr(0, colon).find('.') == kNowhere)
    return Span{from + colon + 1, from + url.size()};
  return std::nullopt;
}

std::string mask(std::string text, Syntax syntax) {
  std::string masked;
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    Span name{at, at};
    while (name.to < text.size() && is_of_name(text[name.to])) ++name.to;
    const std::string_view all = text;
    at = name.to + 1;
    if (name.to == name.from || name.to == text.size()) continue;
    std::optional<Span> secret;
    if (constexpr std::string_view kScheme = "://"; all.substr(name.to).starts_with(kScheme)) {
      secret = secret_in_url(all, name.to + kScheme.size(), syntax);
    } else if (names_secret(all.substr(name.from, name.to - name.from))) {
      secret = value_of_name(all, name, syntax);
    }
    if (!secret || secret->from == secret->to) continue;
    const std::string_view value = all.substr(secret->from, secret->to - secret->from);
    if (syntax == Syntax::Source && is_placeholder(value)) continue;
    masked.append(text, copied, secret->from - copied);
    masked += syntax == Syntax::Source ? std::string(value.size(), '*') : std::string(kMask);
    at = copied = secret->to;
  }
  return copied == 0 ? text : masked.append(text, copied);
}

// The argument that follows `option`.
std::string mask_value(std::string_view option, std::string value) {
  const bool is_option = option.starts_with('-') && std::ranges::all_of(option, [](char c) {
                           return is_of_name(c) || c == '.';
                         });
  if (is_option && !value.starts_with("--") && names_secret(option)) return std::string(kMask);
  const size_t colon = value.find(':');
  if ((option == "--user" || option == "--proxy-user") && colon != kNowhere)
    return value.substr(0, colon + 1).append(kMask);
  // What a shell is given holds arguments of its own.
  for (size_t at = value.find(" --"); at != kNowhere; at = value.find(" --", at + 1)) {
    const size_t end = end_at(value, at + 1, " =");
    if (end + 1 >= value.size() || value[end] != ' ' || value[end + 1] == '-' ||
        !names_secret(std::string_view(value).substr(at + 1, end - at - 1)))
      continue;
    const Span secret =
        literal_at(value, end + 1).value_or(Span{end + 1, end_at(value, end + 1, " \n")});
    value.replace(secret.from, secret.to - secret.from, kMask);
  }
  return mask(std::move(value), Syntax::Argument);
}

}  // namespace

std::vector<std::string> mask_arguments(std::vector<std::string> arguments) {
  for (size_t i = arguments.size(); i-- > 0;)
    arguments[i] = mask_value(i == 0 ? "" : arguments[i - 1], std::move(arguments[i]));
  return arguments;
}

std::string mask_source_line(std::string line) { return mask(std::move(line), Syntax::Source); }

}  // namespace truestack
