#include "app/recording/recording_file.h"

#include "app/files/saving.h"
#include "formats/transform/omissions.h"
#include "formats/truestack/truestack.h"

namespace truestack {

RecordingFile::Interim::Interim(NewName name, const Profile& profile)
    : output(std::move(name)), writer(make_truestack_writer(profile, output)) {}

RecordingFile::RecordingFile(const SaveOptions& options, const std::string& name, Profile& profile,
                             bool may_drop_heap)
    : format_(options.format()),
      profile_(profile),
      output_(options.destination(name)),
      writer_(open_writer(format_, profile, output_, options.write, notes_)),
      as_samples_(profile, format_.holds_columns, *writer_),
      next_(format_.holds_heap ? *writer_ : as_samples_),
      may_drop_heap_(may_drop_heap) {
  if (output_.path() != "-") output_.flush();  // a disk that is full already is better found now
  if (format_.readable_while_written) return;
  try {
    interim_.emplace(NewName{output_.is_stream() ? "unfinished" : output_.path(), ".truestack"},
                     profile);
    interim_->output.take_rights_from(output_);
  } catch (const Error&) {
    if (!output_.is_stream()) throw;  // a stream needs no folder that we may write in
  }
}

// It is only a safeguard, and its failure must not end the recording.
template <typename Step>
void RecordingFile::tell_interim(Step step) {
  try {
    if (interim_ && interim_->writer) step(*interim_->writer);
  } catch (const Error&) {
    interim_->writer.reset();
  }
}

void RecordingFile::add_sample(const Sample& sample) {
  tell_interim([&](Sink& sink) { sink.add_sample(sample); });
  if (format_.holds_tasks() || sample.measure == profile_.info.shown) next_.add_sample(sample);
}

void RecordingFile::add_memory(const MemoryReading& reading) {
  tell_interim([&](Sink& sink) { sink.add_memory(reading); });
  next_.add_memory(reading);
}

void RecordingFile::add_loss(const Loss& loss) {
  tell_interim([&](Sink& sink) { sink.add_loss(loss); });
  next_.add_loss(loss);
}

void RecordingFile::add_heap(const HeapChange& change) {
  tell_interim([&](Sink& sink) { sink.add_heap(change); });
  next_.add_heap(change);
}

void RecordingFile::flush() {
  tell_interim([&](Sink& sink) {
    sink.flush();
    interim_->output.show();
  });
  if (!format_.readable_while_written) return;
  next_.flush();
  output_.show();
}

void RecordingFile::finish() {
  // First, because a writer may add rows to the profile, and may fail.
  tell_interim([&](Sink& sink) {
    sink.finish();
    interim_->output.show();
  });
  if (!profile_.info.omissions.empty() && !format_.holds_omissions)
    mark_incomplete(profile_, format_.name);
  next_.finish();
  publish();
  settle_interim();
  interim_.reset();
}

void RecordingFile::settle_interim() {
  const bool lacks_heap = profile_.info.heap && !format_.holds_heap && !as_samples_.has_room();
  if (lacks_heap && interim_ && interim_->writer && !may_drop_heap_) {
    interim_->output.publish();
    profile_.warnings.emplace_back(
        "{} can't hold memory beside time, so the whole recording is in {}. {} saves memory in "
        "place of time.",
        format_.name, interim_->output.path(), setting("mode", "peak"));
    return;
  }
  if (lacks_heap) {
    profile_.warnings.emplace_back(
        "{} can't hold memory beside time, so only time was saved. {}, or save a .truestack file.",
        format_.name, give("mode", "peak"));
  }
  if (interim_) interim_->output.withdraw();
}

void RecordingFile::publish() {
  auto detour = output_.publish();
  if (detour && detour != detour_) profile_.warnings.emplace_back(*detour);
  detour_ = std::move(detour);
}

std::optional<std::string> RecordingFile::kept_path() const {
  const OutputFile& kept = interim_ ? interim_->output : output_;
  return kept.has_name() ? std::optional(kept.path()) : std::nullopt;
}

}  // namespace truestack
