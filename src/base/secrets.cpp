#include "base/secrets.h"

#include <algorithm>
#include <cctype>
#include <optional>

namespace truestack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kMask = "***";
constexpr std::string_view kDigits = "0123456789";

// Each has a space on both sides of every word.
constexpr std::string_view kSecretEnds =
    " auth authorization bearer cookie credential credentials jwt pass phrase pw pwd requirepass "
    "sig signature ";
constexpr std::string_view kHarmlessEnds =
    " age arn backend cmd command count dir env error field fd file form hashers id label len "
    "length limit manager message name path policy prompt ref required stdin timeout type url "
    "validators var version ";
constexpr std::string_view kHarmlessStarts =
    " ask bos cls disable enable eos mask no pad require sep skip unk use with without ";
constexpr std::string_view kSecretKeys =
    " access account api app auth client encryption licence license master private secret session "
    "shared signing subscription ";
constexpr std::string_view kHarmlessKeys =
    " cache column data dedup foreign group id index input join label lookup object output "
    "partition primary public routing shard sort text ";

bool is_upper(char c) { return std::isupper(static_cast<uint8_t>(c)) != 0; }
bool is_lower(char c) { return std::islower(static_cast<uint8_t>(c)) != 0; }
bool is_of_name(char c) {
  return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_' || c == '-';
}
bool is_quote(char c) { return c == '"' || c == '\''; }

bool is_among(const std::string& word, std::string_view words) {
  return words.find(" " + word + " ") != kNowhere;
}

// "dbPassword", "DB_PASSWORD" and "--db-password2" all give "db" and "password".
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  char previous = '_';
  for (const char c : name) {
    if (is_lower(c) || is_upper(c)) {
      if (is_upper(c) ? !is_upper(previous) : !is_upper(previous) && !is_lower(previous))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
    }
    previous = c;
  }
  return words;
}

size_t end_at(std::string_view text, size_t from, std::string_view ends) {
  return std::min(text.find_first_of(ends, from), text.size());
}

size_t skip(std::string_view text, size_t from, std::string_view skipped) {
  return std::min(text.find_first_not_of(skipped, from), text.size());
}

// What is in quotes at `from`, or else what comes before one of `ends`.
SecretSpan value_at(std::string_view text, size_t from, std::string_view ends) {
  if (from + 1 < text.size() && text[from] == '\\' && is_quote(text[from + 1]))
    return {from + 2, end_at(text, from + 2, "\\")};
  if (from < text.size() && is_quote(text[from]))
    return {from + 1, end_at(text, from + 1, text.substr(from, 1))};
  return {from, end_at(text, from, ends)};
}

// Of the name that ends at `end`.
std::optional<SecretSpan> value_of(std::string_view text, std::string_view name, size_t end,
                                   TextKind kind) {
  if (name.starts_with("--") && text[end] == ' ') {
    const size_t from = skip(text, end, " \\\n");
    return text.substr(from).starts_with('-') ? std::nullopt
                                              : std::optional(value_at(text, from, " ;\n\"'"));
  }
  const size_t sign = skip(text, end, "\\\"'] ");
  const std::string_view rest = text.substr(sign);
  if (rest.empty() || rest.starts_with("==") || rest.starts_with("::")) return std::nullopt;
  const size_t from = skip(text, sign + 1, " ");
  const bool is_quoted = from < text.size() && (is_quote(text[from]) || text[from] == '\\');
  if (rest.starts_with('=') && (is_quoted || sign == end))
    return value_at(text, is_quoted ? from : sign + 1, " &;\n\"'");
  // In "app.auth:create_app" a colon is part of a name, and in "bad token: ..." of a sentence.
  const std::string last = words_of(name).back();
  const bool is_header = name.find('-') != kNowhere || last == "authorization" || last == "cookie";
  if (rest.starts_with(':') &&
      ((is_quoted && sign != end) || is_header || (kind == TextKind::Command && from > sign + 1)))
    return value_at(text, from, "\n\"'");
  return std::nullopt;
}

// A password may hold any character, `/` and `@` too, so it ends at the last `@`.
std::optional<SecretSpan> secret_in_url(std::string_view text, size_t from) {
  constexpr size_t kShortestToken = 16;
  constexpr size_t kLongestPort = 5;
  constexpr size_t kLongestUrl = 4096;
  std::string_view url = text.substr(from, kLongestUrl);
  url = url.substr(0, url.find("://"));
  url = url.substr(0, url.find_first_of(" \"\n"));
  const size_t at = url.rfind('@');
  const size_t colon = url.find(':');
  const size_t slash = url.find('/');
  if (at == kNowhere || url.starts_with('[')) return std::nullopt;
  if (colon > slash || colon > at) {
    return at < slash && at >= kShortestToken ? std::optional(SecretSpan{from, from + at})
                                              : std::nullopt;
  }
  const size_t digits = skip(url, colon + 1, kDigits) - colon - 1;
  const bool is_port =
      digits > 1 && digits <= kLongestPort && end_at(url, colon, "/?") == colon + 1 + digits;
  return is_port ? std::nullopt : std::optional(SecretSpan{from + colon + 1, from + at});
}

std::string mask_after(std::string_view text, size_t sign) {
  return std::string(text.substr(0, sign + 1)).append(kMask);
}

// `option` is the argument before it.
std::string mask_argument(std::string_view option, std::string_view text) {
  const auto is_name = [](std::string_view name) {
    return std::ranges::all_of(name, [](char c) { return is_of_name(c) || c == '.'; });
  };
  const bool is_next_option = text.starts_with("--") || (text.starts_with('-') && text.size() == 2);
  if (option.starts_with('-') && is_name(option) && !is_next_option &&
      names_secret(option, TextKind::Command))
    return std::string(kMask);
  // One setting may have any value. What a shell is given only begins with one.
  const size_t equals = text.find('=');
  const std::string_view name = equals == kNowhere ? "" : text.substr(0, equals);
  const bool is_script =
      option.starts_with('-') && !option.starts_with("--") && option.ends_with('c');
  if (!is_script && is_name(name) && equals + 1 < text.size() &&
      names_secret(name, TextKind::Command))
    return mask_after(text, equals);
  // After -u, Python itself takes a script.
  const size_t colon = text.find(':');
  const std::string_view given_to = name.starts_with('-') ? name : option;
  if (colon != kNowhere && !text.substr(colon).starts_with("://") &&
      (given_to == "--user" || given_to == "--proxy-user" || given_to == "-u"))
    return mask_after(text, colon);

  std::string masked;
  size_t copied = 0;
  for (const SecretSpan secret : find_secrets(text, TextKind::Command)) {
    masked.append(text.substr(copied, secret.from - copied)).append(kMask);
    copied = secret.to;
  }
  return masked.append(text.substr(copied));
}

}  // namespace

// A "password-file" is a file, and "max-tokens" a number.
bool names_secret(std::string_view name, TextKind kind) {
  const std::vector<std::string> words = words_of(name);
  if (words.empty() || is_among(words.front(), kHarmlessStarts) ||
      is_among(words.back(), kHarmlessEnds))
    return false;
  const auto has = [&](std::string_view among) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return is_among(word, among); });
  };
  const bool is_setting = kind == TextKind::Command || std::ranges::none_of(name, is_lower);
  if (words.back() == "key") return has(kSecretKeys) || (is_setting && !has(kHarmlessKeys));
  const auto ends = {"password",  "passwd",    "passphrase", "secret", "apikey",
                     "accesskey", "secretkey", "privatekey", "token"};
  return std::ranges::any_of(ends, [&](const char* end) { return words.back().ends_with(end); }) ||
         (is_among(words.back(), kSecretEnds) && (words.back() != "phrase" || has(" pass "))) ||
         (is_setting && has(" passwd password secret "));
}

std::vector<SecretSpan> find_secrets(std::string_view text, TextKind kind) {
  constexpr std::string_view kAfterScheme = "://";
  std::vector<SecretSpan> secrets;
  for (size_t from = 0; from < text.size();) {
    size_t end = from;
    while (end < text.size() && is_of_name(text[end])) ++end;
    const std::string_view name = text.substr(from, end - from);
    from = end + 1;
    if (name.empty() || end == text.size()) continue;
    std::optional<SecretSpan> secret;
    if (text.substr(end).starts_with(kAfterScheme)) {
      secret = secret_in_url(text, end + kAfterScheme.size());
    } else if (names_secret(name, kind)) {
      secret = value_of(text, name, end, kind);
    }
    if (!secret || secret->from == secret->to) continue;
    secrets.push_back(*secret);
    from = secret->to;
  }
  return secrets;
}

std::vector<std::string> mask_arguments(std::vector<std::string> arguments) {
  for (size_t i = arguments.size(); i-- > 0;)
    arguments[i] = mask_argument(i == 0 ? "" : arguments[i - 1], arguments[i]);
  return arguments;
}

}  // namespace truestack
