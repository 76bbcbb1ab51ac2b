#include <fmt/core.h>
#include <zstd.h>

#include <algorithm>

#include "base/error.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "formats/io/bytes.h"
#include "formats/io/compression.h"
#include "formats/io/limits.h"
#include "formats/io/spool.h"
#include "formats/perf/data_records.h"
#include "formats/perf/perf.h"
#include "formats/perf/timeline.h"
#include "formats/transform/omissions.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

using perf::RecordHeader;

constexpr std::string_view kMagic = "PERFILE2";
constexpr std::string_view kSwappedMagic = "2ELIFREP";
constexpr uint64_t kPipeHeaderSize = 16;
constexpr uint64_t kFileHeaderSize = 104;
constexpr uint64_t kLargestSection = 64U << 20U;

// The records that perf adds to the kernel's.
enum ToolRecord : uint32_t {
  Attributes = 64,
  TracingData = 66,
  BuildId = 67,
  EndOfRound = 68,
  AuxTrace = 71,
  Feature = 80,
  Compressed = 81,
  CompressedWithSize = 83,
};

class DataReader {
 public:
  DataReader(Input& input, Profile& profile, Sink& sink)
      : input_(input), profile_(profile), sink_(sink) {
    begin_timeline();
  }

  void read() {
    const std::string_view start = input_.peek(kPipeHeaderSize);
    if (start.starts_with(kSwappedMagic)) {
      throw Error(
          fmt::format("{} was recorded on a big-endian machine. Read the output of "
                      "'perf script' instead.",
                      input_.name()));
    }
    try {
      expect(start.starts_with(kMagic));
      if (load_integer(start.substr(kMagic.size())) == kPipeHeaderSize) {
        input_.take(kPipeHeaderSize);
        read_records(input_);
      } else {
        read_file(Spool(input_));
      }
    } catch (const Malformed& malformed) {
      problem_ = malformed.what();
    }
    finish();
  }

 private:
  struct Section {
    uint64_t offset;
    uint64_t size;

    explicit Section(ByteReader& reader) : offset(reader.integer(8)), size(reader.integer(8)) {}
  };

  static std::string content_of(const Spool& file, uint64_t offset, uint64_t size) {
    expect(size <= kLargestSection);
    if (offset > file.size() || size > file.size() - offset) throw Malformed(true);
    return file.read(offset, size);
  }

  void read_file(const Spool& file) {
    const std::string header_bytes = content_of(file, 0, kFileHeaderSize);
    ByteReader header(header_bytes);
    header.bytes(kPipeHeaderSize);
    const uint64_t entry_size = header.integer(8);
    const Section attributes(header);
    const Section data(header);
    header.bytes(16);
    const uint64_t features = header.integer(8);

    read_events(file, content_of(file, attributes.offset, attributes.size), entry_size);
    if (data.offset > file.size()) throw Malformed(true);
    uint64_t end = file.size();
    if (data.size == 0) {
      problem_ = "was never finished by perf";
    } else if (data.size > file.size() - data.offset) {
      problem_ = Malformed(true).what();
    } else {
      end = data.offset + data.size;
      read_features(file, end, features);
    }
    if (recording_.is_part_of_folder()) {
      throw Error(
          fmt::format("{} is one part of a recording made with --threads. Read the output of 'perf "
                      "script' instead.",
                      input_.name()));
    }
    const auto read_all = [&] {
      Input records = file.stream(data.offset, end, input_.name(), "Reading");
      read_records(records);
    };
    read_all();
    if (const auto other_event = timeline_->flush()) {
      begin_timeline();
      timeline_->choose_event(*other_event);
      read_all();
    }
  }

  void begin_timeline() {
    timeline_ = std::make_unique<perf::Timeline>(recording_, input_.path(), profile_, sink_);
    zstd_.reset();
    decompressed_.clear();
    decompressed_bytes_ = 0;
  }

  void read_events(const Spool& file, std::string_view entries, uint64_t entry_size) {
    constexpr size_t kSectionSize = 16;
    expect(entry_size > kSectionSize);
    uint64_t id_bytes = 0;
    for (ByteReader reader(entries); !reader.at_end();) {
      const std::string_view attributes = reader.bytes(entry_size - kSectionSize);
      const Section ids(reader);
      id_bytes += ids.size;
      expect(id_bytes <= kLargestSection);
      recording_.add_event(attributes, content_of(file, ids.offset, ids.size));
    }
  }

  // They follow the samples, which are worth reading without them.
  void read_features(const Spool& file, uint64_t table, uint64_t features) {
    try {
      for (uint64_t feature = 0; feature < 64; ++feature) {
        if (((features >> feature) & 1U) == 0) continue;
        const std::string entry = content_of(file, table, 16);
        table += entry.size();
        ByteReader reader(entry);
        const Section section(reader);
        recording_.add_feature(feature, content_of(file, section.offset, section.size));
      }
    } catch (const Malformed& malformed) {
      problem_ = malformed.what();
    }
  }

  void read_records(Input& records) {
    for (ByteReader reader(records); !reader.at_end();) {
      const RecordHeader header = RecordHeader::of(reader.bytes(RecordHeader::kSize));
      const std::string_view body = reader.bytes(header.body_size);
      ByteReader fields(body);
      if (header.type == Compressed) {
        decompress(body, records);
      } else if (header.type == CompressedWithSize) {
        decompress(fields.bytes(fields.integer(8)), records);
      } else if (header.type == TracingData || header.type == AuxTrace) {
        // Their data follows them, uncounted in their size.
        for (uint64_t left = fields.integer(header.type == AuxTrace ? 8 : 4); left > 0;)
          left -= reader.bytes(std::min<uint64_t>(left, UINT16_MAX)).size();
      } else {
        read_record(header, body);
      }
    }
  }

  void read_record(const RecordHeader& header, std::string_view body) {
    ByteReader fields(body);
    if (header.type == Attributes) {
      const uint64_t size = fields.integer(8) >> 32U;
      expect(size <= body.size());
      recording_.add_event(body.substr(0, size), body.substr(size));
    } else if (header.type == Feature) {
      const uint64_t feature = fields.integer(8);
      recording_.add_feature(feature, body.substr(8));
    } else if (header.type == BuildId) {
      recording_.add_build_id(header.misc, body);
    } else if (header.type == EndOfRound) {
      timeline_->end_round();
    } else if (auto record = recording_.decode(header.type, header.misc, body)) {
      timeline_->add(std::move(*record));
    }
  }

  // All compressed records are parts of one stream, and a record inside may span two of them.
  void decompress(std::string_view part, const Input& records) {
    constexpr size_t kBlock = 1U << 17U;
    if (!zstd_) zstd_.reset(ZSTD_createDCtx());
    if (!zstd_) throw OutOfMemory();
    ZSTD_inBuffer in{part.data(), part.size(), 0};
    for (bool is_full = true; in.pos < in.size || is_full;) {
      block_.resize(kBlock);
      ZSTD_outBuffer out{block_.data(), kBlock, 0};
      expect(!is_zstd_failure(ZSTD_decompressStream(zstd_.get(), &out, &in)));
      is_full = out.pos == out.size;
      check_decompressed(decompressed_bytes_ += out.pos, records.stored_bytes(), input_.name());

      std::string_view rest = decompressed_.append(block_, 0, out.pos);
      while (rest.size() >= RecordHeader::kSize) {
        const RecordHeader header = RecordHeader::of(rest);
        if (rest.size() < RecordHeader::kSize + header.body_size) break;
        read_record(header, rest.substr(RecordHeader::kSize, header.body_size));
        rest.remove_prefix(RecordHeader::kSize + header.body_size);
      }
      decompressed_.erase(0, decompressed_.size() - rest.size());
    }
  }

  void finish() {
    timeline_->finish(input_.name());
    profile_.info.command = valid_utf8(masked_command(recording_.command()));
    if (!problem_.empty() && timeline_->samples() == 0)
      throw Error(fmt::format("{} {}: not one sample in it is whole.", input_.name(), problem_));
    if (!problem_.empty()) {
      note_damage(profile_, fmt::format("{} {}. It was read up to its last whole sample.",
                                        input_.name(), problem_));
    }
    if (std::ranges::any_of(recording_.events(), &perf::EventType::needs_unwinding)) {
      profile_.warnings.emplace_back(
          fmt::format("{} was recorded with --call-graph dwarf or lbr, and its callers need "
                      "unwinding. For them, read "
                      "the output of 'perf script'.",
                      input_.name()));
    }
  }

  Input& input_;
  Profile& profile_;
  Sink& sink_;
  perf::Recording recording_;
  std::unique_ptr<perf::Timeline> timeline_;
  std::string problem_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> zstd_{nullptr, ZSTD_freeDCtx};
  std::string block_;
  std::string decompressed_;
  uint64_t decompressed_bytes_ = 0;
};

}  // namespace

bool looks_like_perf_data(std::string_view start) {
  return start.starts_with(kMagic) || start.starts_with(kSwappedMagic);
}

void read_perf_data(Input& input, Profile& profile, Sink& sink) {
  DataReader(input, profile, sink).read();
}

}  // namespace truestack
