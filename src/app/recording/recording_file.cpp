#include "app/recording/recording_file.h"

#include "app/files/saving.h"
#include "formats/transform/omissions.h"
#include "formats/truestack/truestack.h"

namespace truestack {

RecordingFile::Interim::Interim(NewName name, const Profile& profile)
    : output(std::move(name)), writer(make_truestack_writer(profile, output)) {}

RecordingFile::RecordingFile(const SaveOptions& options, const std::string& name, Profile& profile)
    : format_(options.format()),
      profile_(profile),
      output_(options.destination(name)),
      writer_(open_writer(format_, profile, output_, options.write, notes_)) {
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
  if (format_.holds_tasks() || sample.measure == profile_.info.shown) writer_->add_sample(sample);
}

void RecordingFile::add_memory(const MemoryReading& reading) {
  tell_interim([&](Sink& sink) { sink.add_memory(reading); });
  writer_->add_memory(reading);
}

void RecordingFile::add_loss(const Loss& loss) {
  tell_interim([&](Sink& sink) { sink.add_loss(loss); });
  writer_->add_loss(loss);
}

void RecordingFile::flush() {
  tell_interim([&](Sink& sink) {
    sink.flush();
    interim_->output.show();
  });
  if (!format_.readable_while_written) return;
  writer_->flush();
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
  writer_->finish();
  publish();
  if (interim_) interim_->output.withdraw();
  interim_.reset();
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
