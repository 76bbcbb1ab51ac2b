#include "source/masking.h"

#include <algorithm>
#include <cctype>

#include "base/secrets.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr size_t kShortestSecret = 4;  // parsers give a `token` values such as ")" and "if"

// Each `drop_` function takes something off the end of `code`, with the blanks before it.
bool drop(std::string_view& code, std::string_view end) {
  if (!code.ends_with(end)) return false;
  code = trim(code.substr(0, code.size() - end.size()));
  return true;
}

std::string_view drop_name(std::string_view& code) {
  size_t from = code.size();
  while (from > 0 &&
         (std::isalnum(static_cast<uint8_t>(code[from - 1])) != 0 || code[from - 1] == '_'))
    --from;
  const std::string_view name = code.substr(from);
  drop(code, name);
  return name;
}

// Empty unless a string ends there.
std::string_view drop_string(std::string_view& code) {
  if (code.size() < 2 || (code.back() != '"' && code.back() != '\'')) return "";
  const size_t open = code.rfind(code.back(), code.size() - 2);
  if (open == kNotFound) return "";
  const std::string_view string = code.substr(open);
  drop(code, string);
  return string.substr(1, string.size() - 2);
}

bool is_secret(std::string_view name) {
  return name.find(' ') == kNotFound && names_secret(name, TextKind::Source);
}

// As in `name`, `name: Optional[str]` and `table["name"]`.
bool ends_with_secret_target(std::string_view code) {
  if (std::string_view rest = code;
      drop(rest, "]") ? is_secret(drop_string(rest)) : is_secret(drop_name(rest)))
    return true;
  const size_t colon = code.find_last_of(":,(");
  if (colon == kNotFound || code[colon] != ':') return false;
  code = trim(code.substr(0, colon));
  return is_secret(drop_name(code));
}

// Whether a string that follows `code` is given a secret's name.
bool introduces_secret(std::string_view code) {
  if (drop(code, "==") || drop(code, "!=")) return drop_name(code).ends_with("password");
  if (drop(code, "=")) return ends_with_secret_target(code);
  if (drop(code, ":")) return is_secret(drop_string(code));
  if (drop(code, "(")) return drop_name(code).starts_with("Secret");
  if (drop(code, ",")) {
    // `["--password", ...]`, `getenv("PASSWORD", ...)`, and `auth=("user", ...)`
    const std::string_view earlier = drop_string(code);
    if (earlier.starts_with("--")) return names_secret(earlier, TextKind::Command);
    if (earlier.empty() || !drop(code, "(")) return false;
    const std::string_view called = drop_name(code);
    const bool looks_up = called.starts_with("get") || called == "setdefault" || called == "env";
    if (!looks_up && !called.empty()) return false;
    if (looks_up && is_secret(earlier)) return true;
  } else if (drop_name(code) != "or") {
    return false;
  }
  const size_t equals = code.rfind('=');
  return equals != kNotFound && ends_with_secret_target(trim(code.substr(0, equals)));
}

// In "{password}", "%s" and "$PASSWORD" the secret is elsewhere.
bool is_worth_hiding(std::string_view value) {
  const bool is_placeholder = (value.find('{') != kNotFound && value.find('}') != kNotFound) ||
                              value.find("%s") != kNotFound || value.starts_with("%(") ||
                              value.starts_with('$') || value.starts_with(':');
  return value.size() >= kShortestSecret && !value.ends_with(' ') && !is_placeholder;
}

}  // namespace

std::string mask_source_line(std::string_view line) {
  std::string masked(line);
  const auto hide = [&](size_t from, size_t to) {
    masked.replace(from, to - from, to - from, '*');
  };
  const auto hide_within = [&](size_t from, size_t to) {
    const std::string_view text = line.substr(from, to - from);
    for (const SecretSpan each : find_secrets(text, TextKind::Source)) {
      if (is_worth_hiding(text.substr(each.from, each.to - each.from)))
        hide(from + each.from, from + each.to);
    }
  };
  for (size_t at = 0; (at = line.find_first_of("\"'#", at)) != kNotFound;) {
    if (line[at] == '#') {
      hide_within(at, line.size());
      break;
    }
    const std::string quote(line.substr(at).starts_with(std::string(3, line[at])) ? 3 : 1,
                            line[at]);
    const size_t from = at + quote.size();
    size_t to = from;
    while (to < line.size() && !line.substr(to).starts_with(quote)) to += line[to] == '\\' ? 2 : 1;
    to = std::min(to, line.size());
    std::string_view code = line.substr(0, at);
    if (std::string_view bare = code; drop_name(bare).find_first_not_of("bBfFrRuU") == kNotFound)
      code = bare;
    const std::string_view value = line.substr(from, to - from);
    const bool is_plain = at == 0 || std::tolower(static_cast<uint8_t>(line[at - 1])) != 'f';
    const bool is_literal_secret =
        is_plain && value.size() >= kShortestSecret && !value.ends_with(' ');
    if ((is_literal_secret || is_worth_hiding(value)) && introduces_secret(trim(code)))
      hide(from, to);
    else
      hide_within(from, to);
    at = to + quote.size();
  }
  return masked;
}

}  // namespace truestack
