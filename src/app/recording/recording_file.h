#pragma once

#include <memory>
#include <optional>

#include "app/files/destination.h"

namespace truestack {

// The file of a recording that is under way. From its first flush on, a kill leaves something that
// opens: beside a format that can only be written at the end stands FILE.truestack, until then.
class RecordingFile final : public Sink {
 public:
  // Samples of other modes than the profile's must have been dropped already. Throws Error.
  RecordingFile(const SaveOptions& options, const std::string& name, Profile& profile);

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override;
  void flush() override;

  // Writes and publishes the file.
  void finish() override;

  // Again, for when a program has run on since, and may have deleted it.
  void publish();

  const OutputFile& output() const { return output_; }
  const std::vector<Notice>& notes() const { return notes_; }

  // The file that has what was recorded so far, if there is one.
  std::optional<std::string> kept_path() const;

 private:
  struct Interim {
    Interim(NewName name, const Profile& profile);

    OutputFile output;
    std::unique_ptr<Sink> writer;
  };

  template <typename Step>
  void tell_interim(Step step);

  const Format& format_;
  Profile& profile_;
  OutputFile output_;
  std::vector<Notice> notes_;
  std::unique_ptr<Sink> writer_;
  std::optional<Interim> interim_;
  std::optional<std::string> detour_;
};

}  // namespace truestack
