// Feeds bytes to what reads source files and command lines. Nothing may come out but a result.

#include <cstdlib>

#include "native/symbols/cython_lines.h"
#include "os/process/proc.h"
#include "source/excerpt.h"
#include "source/masking.h"

namespace truestack {
namespace {

void take_excerpts(std::string_view bytes) {
  const auto text = SourceText::decode(bytes, true);
  if (!text) return;
  Stacks stacks;
  std::vector<SourceLine> lines;
  Excerpts excerpts(stacks, lines);
  for (const Definition& each : text->definitions()) {
    if (each.first > each.header || each.header > each.header_end || each.header_end > each.last ||
        each.last > text->line_count())
      std::abort();
    const Function function{.name = stacks.intern(each.name), .line = each.first};
    const Frame frame{.function = stacks.intern(function), .line = each.last};
    if (fit_of(*text, stacks, frame) != Fit::Contradicted) excerpts.add(text, frame);
  }
}

void map_cython(std::string_view bytes) {
  constexpr int kLines = 200;
  const CythonLines lines(bytes);
  for (int line = -1; line < kLines; ++line) {
    if (const auto place = lines.find("__pyx_f", line); place && place->line < 1) std::abort();
  }
}

}  // namespace
}  // namespace truestack

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  truestack::take_excerpts(bytes);
  truestack::map_cython(bytes);
  truestack::masked_command(bytes);
  if (truestack::mask_source_line(bytes).size() != size) std::abort();
  return 0;
}
