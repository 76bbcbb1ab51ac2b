#include "app/recording/period_outlets.h"

#include <fmt/core.h>

#include <array>
#include <ctime>

#include "app/recording/recording_file.h"
#include "base/quantity.h"
#include "base/text_fields.h"
#include "source/source_sink.h"

namespace truestack {
namespace {

// ISO 8601 without separators, which sorts and is safe in a file's name.
std::string start_of(const Profile& profile) {
  const int64_t unix_ns = profile.info.start_unix_ns.value_or(0);
  const time_t seconds = unix_ns / kSecond;
  tm parts{};
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
  return fmt::format("{}.{:03}Z", text.data(), unix_ns % kSecond / kMillisecond);
}

// Owns the sinks that it feeds.
class Branches final : public ForwardingSink {
 public:
  Branches() : ForwardingSink({}) {}

  Sink& own(std::unique_ptr<Sink> sink) { return *owned_.emplace_back(std::move(sink)); }
  using ForwardingSink::add_next;

 private:
  std::vector<std::unique_ptr<Sink>> owned_;
};

// One period for the backend. If its threads never were in the mode, its profile is empty, so that
// wrong settings show before the service is busy.
class Export final : public Sink {
 public:
  Export(Profile& profile, Mode mode, OtlpSender& sender)
      : encoder_(make_otlp_encoder(profile, mode, sender.settings().attributes,
                                   [&profile, &sender](std::string_view message) {
                                     sender.send(message, start_of(profile));
                                   })),
        next_(profile, true, *encoder_) {}

  void add_sample(const Sample& sample) override {
    has_samples_ = true;
    next_.add_sample(sample);
  }
  void add_heap(const HeapChange& change) override {
    has_samples_ = true;
    next_.add_heap(change);
  }
  void finish() override {
    if (has_samples_) next_.finish();
  }

 private:
  std::unique_ptr<Sink> encoder_;
  HeapAsSamples next_;
  bool has_samples_ = false;
};

}  // namespace

// One period's file. After a failure it takes nothing more.
class PeriodOutlets::File final : public Sink {
 public:
  File(PeriodOutlets& outlets, Profile& profile)
      : outlets_(outlets),
        file_(
            outlets.job_.file,
            fmt::format("{}/{}-{}", outlets.folder_->path(), outlets.job_.name, start_of(profile)),
            profile, true),
        sink_(*outlets.job_.options.source, profile, file_) {}

  void add_sample(const Sample& sample) override {
    attempt([&] { sink_.add_sample(sample); });
  }
  void add_memory(const MemoryReading& reading) override {
    attempt([&] { sink_.add_memory(reading); });
  }
  void add_loss(const Loss& loss) override {
    attempt([&] { sink_.add_loss(loss); });
  }
  void add_heap(const HeapChange& change) override {
    attempt([&] { sink_.add_heap(change); });
  }

  void flush() override {
    attempt([&] { sink_.flush(); });
    if (!shown_name_.empty() || !file_.kept_path()) return;
    shown_name_ = base_name(*file_.kept_path());
    outlets_.chores_.add([folder = outlets_.folder_, name = shown_name_] { folder->begin(name); });
  }

  void finish() override {
    attempt([&] {
      sink_.finish();
      ++outlets_.saved_;
    });
    if (!file_.notes().empty()) outlets_.has_pages_with_source_ = true;
    const std::string name(base_name(file_.kept_path().value_or("")));
    try {
      if (!shown_name_.empty() && shown_name_ != name) outlets_.folder_->end(shown_name_);
      if (!name.empty()) outlets_.folder_->end(name);
    } catch (const Error& error) {
      outlets_.job_.listener.warn(notice_of(error));
    }
  }

 private:
  template <typename Step>
  void attempt(Step step) {
    try {
      if (!has_failed_) step();
    } catch (const Error& error) {
      has_failed_ = true;
      outlets_.note_unsaved(error);
    }
  }

  PeriodOutlets& outlets_;
  RecordingFile file_;
  SourceSink sink_;
  std::string shown_name_;  // of the file that opens while the period is under way
  bool has_failed_ = false;
};

std::unique_ptr<Sink> PeriodOutlets::open(Profile& profile) {
  auto branches = std::make_unique<Branches>();
  if (folder_ != nullptr) {
    try {
      Sink* file = &branches->own(std::make_unique<File>(*this, profile));
      if (job_.mode != Mode::Wall)
        file = &branches->own(
            std::make_unique<ModeFilter>(profile.info, job_.mode, std::vector{file}));
      branches->add_next(*file);
    } catch (const Error& error) {
      note_unsaved(error);
    }
  }
  if (sender_ != nullptr)
    branches->add_next(
        branches->own(std::make_unique<Export>(profile, job_.sent_mode(), *sender_)));
  return branches;
}

void PeriodOutlets::close(std::shared_ptr<Period> period) {
  chores_.add([this, closed = std::move(period)] {
    try {
      closed->sink->finish();
    } catch (const std::exception& error) {
      note_unsaved(error);
    }
    for (const Notice& warning : closed->profile.warnings) warn_once(warning);
  });
}

void PeriodOutlets::note_unsaved(const std::exception& error) {
  ++unsaved_;
  job_.listener.warn({"{} Recording goes on with the next period.", notice_of(error)});
}

void PeriodOutlets::warn_once(const Notice& warning) {
  constexpr size_t kMostShown = 20;
  if (shown_.size() < kMostShown && shown_.emplace(warning).second) job_.listener.warn(warning);
}

}  // namespace truestack
