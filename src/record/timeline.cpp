#include "record/timeline.h"

#include "record/native_namer.h"

namespace truestack {

void Observation::renew(ProfileCopier& keep) {
  sample = keep(sample);
  if (task) task->renew(keep);
  if (!merged) return;
  merged = std::make_shared<MergedStack>(*merged);  // another may share it
  merged->named = keep(merged->named);
  for (MergedStack::Entry& entry : merged->entries) entry.frame = keep(entry.frame);
}

void Timeline::renew(ProfileCopier& keep) {
  thread = keep(thread);
  if (standing_) standing_->renew(keep);
}

void Timeline::add(const Observation& observation, const Tick& tick) {
  write(observation, tick.time_ns, 1);
}

void Timeline::add_standing(const Observation& observation, const Tick& tick) {
  standing_ = observation;
  first_tick_ = tick.index;
  first_time_ns_ = tick.time_ns;
}

void Timeline::write_standing(uint64_t end) {
  const uint64_t count = unwritten_ticks(end);
  if (count == 0) return;
  first_tick_ = end;
  write(*standing_,
        std::exchange(first_time_ns_,
                      first_time_ns_ + static_cast<int64_t>(count) * session_.options.period_ns),
        count);
}

void Timeline::end_standing(uint64_t end) {
  write_standing(end);
  standing_.reset();
}

void Timeline::lose(uint64_t count, int64_t time_ns) {
  if (count == 0 || thread == ThreadId::None) return;
  *session_.profile.info.quality.lost += count;
  session_.sink.add_loss({time_ns, thread, count});
}

void Timeline::write(const Observation& observation, int64_t time_ns, uint64_t count) {
  Quality& quality = session_.profile.info.quality;
  *quality.observations += count;
  if (observation.is_unsure) *quality.unsure += count;
  if (observation.is_truncated) *quality.truncated += count;

  Sample sample = observation.sample;
  sample.time_ns = time_ns;
  sample.duration_ns = static_cast<int64_t>(count - 1) * session_.options.period_ns;
  sample.count = count;
  sample.weight = static_cast<double>(count);
  sample.thread = thread;
  auto write_with = [&session = session_, sample, task = observation.task](StackId stack) mutable {
    sample.stack = stack;
    session.sink.add_sample(sample);
    if (task) session.sink.add_sample(as_task_sample(session.profile.stacks, sample, *task));
  };
  if (session_.native) {
    session_.native->add(observation.merged
                             ? observation.merged
                             : std::make_shared<MergedStack>(MergedStack{{}, sample.stack}),
                         write_with);
  } else {
    write_with(sample.stack);
  }
}

}  // namespace truestack
