#include "formats/io/limits.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/quantity.h"

namespace truestack {

void Limit::refuse(std::string_view subject) const {
  throw Error(fmt::format(
      "{} has more than {} {}, which is the limit. It is damaged, or must be made smaller.",
      subject, format_count(most), what));
}

void check_decompressed(uint64_t made, uint64_t stored, std::string_view subject) {
  if (made <= std::max(kFreeDecompressedBytes, stored * kMaxCompressionRatio)) return;
  throw Error(fmt::format(
      "{} decompresses to more than 1 GiB and {} times its size, which is the limit. It is "
      "damaged, or must be decompressed first or made smaller.",
      subject, kMaxCompressionRatio));
}

std::string_view take_sized(ByteReader& reader, uint64_t size, std::string_view subject) {
  const std::string_view bytes = reader.bytes(std::min(size, kLineLimit.most + 1));
  kLineLimit.check(size, subject);
  return bytes;
}

}  // namespace truestack
