#pragma once

#include <memory>
#include <optional>

#include "app/files/destination.h"
#include "formats/transform/heap_weigher.h"

namespace truestack {

// The file of a recording that is under way. From its first flush on, a kill leaves something that
// opens: beside a format that can only be written at the end stands FILE.truestack, until then.
// It stays if that format has no room for the memory that was recorded, unless that
// `may_drop_heap`.
class RecordingFile final : public Sink {
 public:
  // Samples of other modes than the profile's must have been dropped already. Throws Error.
  RecordingFile(const SaveOptions& options, const std::string& name, Profile& profile,
                bool may_drop_heap = false);

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override;
  void add_heap(const HeapChange& change) override;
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
  void settle_interim();

  const Format& format_;
  Profile& profile_;
  OutputFile output_;
  std::vector<Notice> notes_;
  std::unique_ptr<Sink> writer_;
  HeapAsSamples as_samples_;
  Sink& next_;  // one of those two
  bool may_drop_heap_;
  std::optional<Interim> interim_;
  std::optional<std::string> detour_;
};

}  // namespace truestack
