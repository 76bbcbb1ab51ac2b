#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// What weights are counted in. Files name it, and any name will do; some have a meaning.
class Unit {
 public:
  Unit() = default;
  explicit Unit(std::string_view name);

  const std::string& name() const { return name_; }
  bool is_samples() const { return kind_ == Kind::Samples; }
  bool is_bytes() const { return kind_ == Kind::Bytes; }
  bool is_percent() const { return kind_ == Kind::Percent; }
  bool is_opcodes() const { return kind_ == Kind::Opcodes; }
  // Whether equal work gives equal numbers.
  bool is_exact() const { return is_opcodes() || kind_ == Kind::Instructions; }
  // In one of it, if it is a time.
  std::optional<double> nanoseconds() const {
    return kind_ == Kind::Time ? std::optional(nanoseconds_) : std::nullopt;
  }

  bool operator==(const Unit&) const = default;

 private:
  enum class Kind : uint8_t { Samples, Time, Bytes, Percent, Opcodes, Instructions, Other };

  std::string name_ = "samples";
  Kind kind_ = Kind::Samples;
  double nanoseconds_ = 0;
};

}  // namespace truestack
