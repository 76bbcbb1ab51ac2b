#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace truestack {

// Passwords and tokens, to be kept out of the text that a server or libcurl gives us to show.
class Secrets {
 public:
  // Each of its words counts too, as does the password in "Basic ...".
  void add(std::string_view secret);

  // With "***" for each secret, also where it is escaped, in base64, or cut short.
  std::string hide(std::string_view text) const;

 private:
  std::vector<std::string> pieces_;
};

}  // namespace truestack
