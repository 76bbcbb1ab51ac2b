#include "formats/transform/table_limits.h"

#include <algorithm>

#include "formats/io/limits.h"

namespace truestack {

TableLimits::TableLimits(const Profile& profile, Input& input, Sink& next)
    : profile_(profile),
      input_(input),
      next_(next),
      strings_(static_cast<uint32_t>(profile.stacks.string_count())) {
  input_.before_block = [this] { check(); };
}

void TableLimits::admit(uint64_t count) {
  kCountLimit.check(count, input_.name());
  kCountLimit.check(samples_ += count, input_.name());
  check();
  constexpr size_t kManyStacks = 1'000'000;
  if (profile_.stacks.stack_count() > kManyStacks) target_ = &waiting_;
}

void TableLimits::add_sample(const Sample& sample) {
  admit(sample.count);
  target_->add_sample(sample);
}

void TableLimits::add_heap(const HeapChange& change) {
  admit(change.count);
  target_->add_heap(change);
}

void TableLimits::conclude() {
  check();
  if (target_ == &waiting_) waiting_.replay(next_, "Adding up");
}

void TableLimits::check() {
  const Stacks& stacks = profile_.stacks;
  const std::string& name = input_.name();
  for (; strings_ < stacks.string_count(); ++strings_) {
    const size_t size = stacks[StringId{strings_}].size();
    kLineLimit.check(size, name);
    kWholeFileLimit.check(string_bytes_ += size, name);
  }
  // Each table counts its empty row.
  const size_t rows = std::max({stacks.string_count(), stacks.function_count(),
                                stacks.frame_count(), profile_.tasks.size()});
  kTableLimit.check(rows - 1, name);
  kStackLimit.check(stacks.stack_count() - 1, name);
  kThreadLimit.check(profile_.threads.size() - 1, name);
  kProcessLimit.check(profile_.processes.size() - 1, name);
}

}  // namespace truestack
