#pragma once

#include <string>
#include <vector>

#include "analysis/selection/tally.h"
#include "analysis/totals/stack_weights.h"
#include "present/findings/finding.h"
#include "present/text/terminal.h"

namespace truestack {

// Each begins with an empty line.
std::string render_findings(const std::vector<Finding>& findings, const Terminal& terminal);

// One screen about a profile: where CPU went, where threads waited and why, and how far to trust
// that.
class Summary : public Sink {
 public:
  explicit Summary(const Profile& profile) : profile_(profile) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;

  // `rows` limits each table.
  std::string render(const Terminal& terminal, size_t rows, const Findings& findings) const;

  // No longer than that is without findings, of which it gives only the headlines. It is
  // for a recording, and folds the plumbing of one with native frames.
  std::string render_briefly(const Terminal& terminal, size_t rows, const Findings& findings) const;

 private:
  // `worded` is the text of the findings.
  std::string render_with(const Terminal& terminal, size_t rows, const Findings& findings,
                          const std::string& worded) const;
  std::string render_folded(const Terminal& terminal, size_t rows, const Findings& findings,
                            const std::string& worded) const;
  std::string heading() const;
  std::string busy_table(const Terminal& terminal, size_t rows) const;

  const Profile& profile_;
  StackWeights busy_;  // on a CPU, or not known to be off one
  bool knows_cpu_ = false;
  Tally waits_;
  std::vector<bool> thread_seen_;
  uint64_t peak_resident_bytes_ = 0;
};

}  // namespace truestack
