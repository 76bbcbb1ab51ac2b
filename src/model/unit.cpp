#include "model/unit.h"

#include <array>

#include "base/text.h"

namespace truestack {

Unit::Unit(std::string_view name) : name_(valid_utf8(name)), kind_(Kind::Other) {
  struct Known {
    std::string_view name;
    Kind kind;
    double nanoseconds = 0;
  };
  static constexpr std::array<Known, 9> kKnown{{{"samples", Kind::Samples},
                                                {"seconds", Kind::Time, 1e9},
                                                {"milliseconds", Kind::Time, 1e6},
                                                {"microseconds", Kind::Time, 1e3},
                                                {"nanoseconds", Kind::Time, 1},
                                                {"bytes", Kind::Bytes},
                                                {"percent", Kind::Percent},
                                                {"opcodes", Kind::Opcodes},
                                                {"Ir", Kind::Instructions}}};
  for (const Known& known : kKnown) {
    if (known.name != name) continue;
    kind_ = known.kind;
    nanoseconds_ = known.nanoseconds;
  }
}

}  // namespace truestack
