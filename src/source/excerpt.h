#pragma once

// Whether a text is the one that a frame ran, and which of its lines explain that frame's cost.

#include <map>
#include <memory>
#include <vector>

#include "model/profile.h"
#include "source/text.h"

namespace truestack {

enum class Fit : uint8_t {
  Contradicted,
  Possible,  // as for a module's own code, which has no name to look for
  Confirmed  // a function of that name is at that place
};

// The frame's line may be unknown.
Fit fit_of(const SourceText& text, const Stacks& stacks, const Frame& frame);

// Gathers lines, each once and with its secrets masked. Of a function it takes the body, and of
// other code only the frame's line, because modules and classes are where settings stand.
class Excerpts {
 public:
  Excerpts(const Stacks& stacks, std::vector<SourceLine>& lines) : stacks_(stacks), lines_(lines) {}

  void add(const std::shared_ptr<const SourceText>& text, const Frame& frame);

 private:
  struct Taken {
    bool is_library = false;
    std::vector<bool> lines;
  };

  const Stacks& stacks_;
  std::vector<SourceLine>& lines_;
  std::map<std::pair<StringId, std::shared_ptr<const SourceText>>, Taken> taken_;
};

// Those that have a line.
std::map<StringId, std::vector<Frame>> frames_by_file(const Stacks& stacks);

// Whether the frame is inside a `def`.
bool is_in_function(const SourceText& text, const Stacks& stacks, const Frame& frame);

// Masked, and cut where it is data rather than code.
std::string line_to_show(std::string_view line);

}  // namespace truestack
