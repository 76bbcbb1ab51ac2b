#pragma once

// Errors and warnings. Their remedies are data, because each front end has its own words for them:
//
//   throw Error("this profile has no line numbers. {}.", leave_out("lines"));
//   warnings.emplace_back("{} has no samples for {}.", name, setting("mode", "cpu"));

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace truestack {

struct Remedy {
  enum class Action : uint8_t { Name, Give, LeaveOut, Choose, List, BeRoot };

  Action action{};
  std::string setting;
  std::string value;

  bool operator==(const Remedy&) const = default;
};

// Each with the command line's words for it.
Remedy setting(std::string name, std::string value = "");  // --mode cpu
Remedy give(std::string name, std::string value = "");     // add --mode cpu
Remedy leave_out(std::string name);                        // leave out --lines
Remedy choose(std::string name, std::string what);         // choose a file with -o
Remedy listing_of(std::string kind);                       // 'report --by thread'
Remedy as_root();                                          // run truestack with sudo

// Text for the user, with remedies in it.
class Notice {
 public:
  Notice() = default;
  Notice(std::string text) : texts_{std::move(text)} {}
  Notice(const char* text) : Notice(std::string(text)) {}
  Notice(std::string_view text) : Notice(std::string(text)) {}
  Notice(Remedy remedy) : texts_(2), remedies_{std::move(remedy)} {}

  // Each {} stands for the next part: a string, a Remedy or a Notice.
  template <typename First, typename... Rest>
  Notice(const char* pattern, const First& first, const Rest&... rest) {
    fill(pattern, {Notice(first), Notice(rest)...});
  }

  // The texts before, between and after the remedies.
  const std::vector<std::string>& texts() const { return texts_; }
  const std::vector<Remedy>& remedies() const { return remedies_; }

  // A remedy that begins a later sentence gets a capital.
  std::string worded(std::string (*word)(const Remedy&)) const;

  // In the words of no front end.
  explicit operator std::string() const;

  bool operator==(const Notice&) const = default;

 private:
  void fill(std::string_view pattern, std::initializer_list<Notice> parts);

  std::vector<std::string> texts_{""};
  std::vector<Remedy> remedies_;
};

// A failure that ends a command. Its notice gives the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(Notice notice);

  template <typename First, typename... Rest>
  Error(const char* pattern, const First& first, const Rest&... rest)
      : Error(Notice(pattern, first, rest...)) {}

  friend Notice notice_of(const std::exception& failure);

 private:
  Notice notice_;
};

// To pass a failure on, take this and not what(), which has lost the remedies as data.
Notice notice_of(const std::exception& failure);

// The text of an errno value, such as "No such file or directory".
std::string describe_errno(int code);

}  // namespace truestack
