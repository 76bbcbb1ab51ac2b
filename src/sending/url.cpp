#include "sending/url.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

// From the host on.
std::optional<Url> parse_place(std::string_view text) {
  if (has_control(text) || text.find(' ') != std::string_view::npos) return std::nullopt;
  Url url;
  text = take_until(text, '#');
  const size_t query = std::min(text.find('?'), text.size());
  const size_t path = std::min(text.find('/'), query);
  url.query = text.substr(query);
  url.path = text.substr(path, query - path);
  std::string_view host = text.substr(0, path);
  if (const size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    url.written_port = parse_integer<uint16_t>(host.substr(colon + 1));
    if (!url.written_port) return std::nullopt;
    host = host.substr(0, colon);
  }
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || host.find_first_of(is_ipv6 ? "@" : "@:[]") != std::string_view::npos)
    return std::nullopt;
  url.host = lower_case(host);
  return url;
}

}  // namespace

bool Url::is_loopback() const {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

std::string Url::shown() const {
  return fmt::format("{}://{}{}{}", scheme, host,
                     written_port ? fmt::format(":{}", *written_port) : "", path);
}

std::optional<Url> parse_url(std::string_view text) {
  const std::string scheme = lower_case(take_until(text, ':'));
  if ((scheme != "http" && scheme != "https") || !text.starts_with("//")) return std::nullopt;
  text.remove_prefix(2);
  // The host comes first, or after any '@'.
  std::vector<Url> readings;
  for (size_t host = 0; host <= text.size(); ++host) {
    if (host != 0 && text[host - 1] != '@') continue;
    std::optional<Url> url = parse_place(text.substr(host));
    // A bad host at the end is no reason to take a piece of the password for one.
    if (!url && text.find('@', host) == std::string_view::npos) return std::nullopt;
    if (!url) continue;
    std::string_view credentials = text.substr(0, host == 0 ? 0 : host - 1);
    url->scheme = scheme;
    url->user = percent_decoded(take_until(credentials, ':'));
    url->password = percent_decoded(credentials);
    readings.push_back(std::move(*url));
  }
  return readings.size() == 1 ? std::optional(readings[0]) : std::nullopt;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto escaped = text[i] == '%' && i + 2 < text.size()
                             ? parse_integer<uint8_t>(text.substr(i + 1, 2), 16)
                             : std::nullopt;
    decoded += escaped ? static_cast<char>(*escaped) : text[i];
    if (escaped) i += 2;
  }
  return decoded;
}

bool has_control(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return static_cast<uint8_t>(c) < ' '; });
}

}  // namespace truestack
