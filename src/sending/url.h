#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// An HTTP or HTTPS URL.
struct Url {
  std::string scheme;  // in lower case, as is the host
  std::string user;    // decoded, as is the password
  std::string password;
  std::string host;
  std::optional<uint16_t> written_port;
  std::string path;
  std::string query;  // with its '?'

  uint16_t port() const { return written_port.value_or(scheme == "https" ? 443 : 80); }
  bool is_loopback() const;

  // Without the parts that may be secret: the user, the password and the query.
  std::string shown() const;
};

// People leave '/', '@', '#' and '?' unencoded in a password. Nothing if that leaves it open which
// part is the host, since a wrong guess would send or show the password.
std::optional<Url> parse_url(std::string_view text);

std::string percent_decoded(std::string_view text);
bool has_control(std::string_view text);

}  // namespace truestack
