#include "formats/otlp/parts.h"

#include <algorithm>
#include <optional>

#include "formats/common/locations.h"
#include "formats/otlp/encoding.h"

namespace truestack {
namespace otlp {
namespace {

using Parsed = ProtobufMessage<dictionary::kStacks + 1>;

// Pyroscope takes 16,000 rows and 4 MiB. It measures a profile after it has turned it into pprof,
// where each row has its own copy of its stack and labels, and the tables are a little wider.
constexpr size_t kMostRows = 16'000;
constexpr size_t kMostBytes = 3'000'000;
constexpr size_t kLabelBytes = 24;
constexpr size_t kTimeBytes = sizeof(uint64_t);

// The kinds of message that are not rows of the dictionary. Those go by their table's number.
enum Kind : uint8_t { kValueType = dictionary::kStacks + 1, kSample, kLine };

struct Reference {
  uint32_t owner;
  uint32_t field;
  uint32_t target;
};

// Every field in which the encoder writes an index, or a message that has one.
constexpr auto kReferences = std::to_array<Reference>({
    {kValueType, value_type::kType, dictionary::kStrings},
    {kValueType, value_type::kUnit, dictionary::kStrings},
    {kSample, sample::kStack, dictionary::kStacks},
    {kSample, sample::kAttributes, dictionary::kAttributes},
    {kLine, line_field::kFunction, dictionary::kFunctions},
    {dictionary::kStacks, stack::kLocations, dictionary::kLocations},
    {dictionary::kLocations, location::kMapping, dictionary::kMappings},
    {dictionary::kLocations, location::kLines, kLine},
    {dictionary::kLocations, location::kAttributes, dictionary::kAttributes},
    {dictionary::kFunctions, function::kName, dictionary::kStrings},
    {dictionary::kFunctions, function::kFile, dictionary::kStrings},
    {dictionary::kMappings, mapping::kFile, dictionary::kStrings},
    {dictionary::kAttributes, attribute::kKey, dictionary::kStrings},
});

// A new dictionary, with only the rows that the copied messages need.
class Excerpt {
 public:
  explicit Excerpt(const Parsed& tables) : tables_(tables) {}

  std::string copy(uint32_t kind, std::string_view bytes) {
    std::string result;
    protozero::pbf_reader reader(bytes.data(), bytes.size());
    for (size_t done = 0; reader.next(); done = bytes.size() - reader.length()) {
      const uint32_t field = reader.tag();
      const auto* reference = std::ranges::find_if(
          kReferences, [&](const Reference& r) { return r.owner == kind && r.field == field; });
      if (reference == kReferences.end()) {
        reader.skip();
        result += bytes.substr(done, bytes.size() - reader.length() - done);
      } else if (reference->target > dictionary::kStacks) {
        result += bytes_field(field, copy(reference->target, reader.get_bytes()));
      } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        result += number_fields({{field, index(reference->target, reader.get_uint64())}});
      } else {
        std::vector<int64_t> indices;
        for (const uint64_t old : reader.get_packed_uint64())
          indices.push_back(index(reference->target, old));
        result += packed_field(field, indices);
      }
    }
    return result;
  }

  const std::string& bytes() const { return dictionary_.bytes(); }

 private:
  int64_t index(uint32_t table, uint64_t old) {
    auto& known = indices_.at(table);
    if (const auto found = known.find(old); found != known.end()) return found->second;
    const std::string_view row = tables_.messages(table).at(old);
    return known[old] = dictionary_.index(
               table, table == dictionary::kStrings ? std::string(row) : copy(table, row));
  }

  const Parsed& tables_;
  Dictionary dictionary_;
  std::array<std::unordered_map<uint64_t, int64_t>, dictionary::kStacks + 1> indices_;
};

struct Row {
  std::string_view fields;  // all but the times, which the encoder writes last
  std::string_view times;
  std::optional<uint64_t> sum;  // without one, each time is a sample
  size_t stack_bytes = 0;

  uint64_t samples() const { return sum.value_or(times.size() / kTimeBytes); }
  int64_t first_time() const {
    return times.empty() ? 0 : static_cast<int64_t>(ByteReader(times).integer(kTimeBytes));
  }
};

struct Slice {
  std::vector<Row> rows;
  int64_t start_unix_ns = 0;

  bool is_divisible() const {
    return rows.size() > 1 || (!rows.empty() && rows[0].times.size() > kTimeBytes);
  }
};

// Nothing if it is not divisible.
std::vector<Slice> halves_of(const Slice& whole) {
  if (!whole.is_divisible()) return {};
  const std::vector<Row>& rows = whole.rows;
  std::vector<Slice> halves;
  if (rows.size() > 1) {
    const auto middle = rows.begin() + std::ssize(rows) / 2;
    halves = {{{rows.begin(), middle}}, {{middle, rows.end()}}};
  } else {
    const size_t middle = rows[0].times.size() / kTimeBytes / 2 * kTimeBytes;
    halves = {whole, whole};
    halves[0].rows[0].times = rows[0].times.substr(0, middle);
    halves[1].rows[0].times = rows[0].times.substr(middle);
  }
  // Pyroscope takes profiles with the same labels and start for copies, and shows only one.
  halves[0].start_unix_ns = whole.start_unix_ns;
  halves[1].start_unix_ns = halves[1].rows[0].first_time();
  return halves;
}

// One resource, with its one profile.
class Divider {
 public:
  Divider(std::string_view resource, const Parsed& tables)
      : tables_(tables),
        resource_(resource),
        profile_(Parsed(resource_.bytes(resource_profiles::kScopeProfiles))
                     .bytes(scope_profiles::kProfiles)) {}

  Slice whole() const {
    Slice slice{.start_unix_ns = profile_.signed_number(profile::kStartTime)};
    for (const std::string_view bytes : profile_.messages(profile::kSamples)) {
      Parsed fields(bytes);
      Row row{.fields = bytes, .times = fields.bytes(sample::kTimes)};
      if (!row.times.empty())
        row.fields.remove_suffix(bytes_field(sample::kTimes, row.times).size());
      if (!fields.numbers(sample::kValues).empty()) row.sum = fields.number(sample::kValues);
      row.stack_bytes =
          tables_.messages(dictionary::kStacks).at(fields.number(sample::kStack)).size();
      slice.rows.push_back(row);
    }
    std::ranges::stable_sort(slice.rows, {}, &Row::first_time);
    return slice;
  }

  OtlpPart encode(const Slice& slice) const {
    Excerpt excerpt(tables_);
    std::string body;
    for (const uint32_t field : {profile::kSampleType, profile::kPeriodType}) {
      for (const std::string_view type : profile_.messages(field))
        body += bytes_field(field, excerpt.copy(kValueType, type));
    }
    const int64_t delay_ns = slice.start_unix_ns - profile_.signed_number(profile::kStartTime);
    body += identity_fields(
                slice.start_unix_ns,
                std::max<int64_t>(profile_.signed_number(profile::kDuration) - delay_ns, 0)) +
            number_fields({{profile::kPeriod, profile_.signed_number(profile::kPeriod)}});
    const uint64_t unit = Parsed(profile_.bytes(profile::kSampleType)).number(value_type::kUnit);
    const bool is_of_bytes = tables_.messages(dictionary::kStrings).at(unit) == "bytes";
    uint64_t samples = 0;
    for (const Row& row : slice.rows) {
      samples += is_of_bytes ? 1 : row.samples();
      body += bytes_field(profile::kSamples,
                          excerpt.copy(kSample, row.fields) +
                              (row.times.empty() ? "" : bytes_field(sample::kTimes, row.times)));
    }
    return {resource_field(resource_.bytes(resource_profiles::kResource), body) +
                bytes_field(top::kDictionary, excerpt.bytes()),
            samples};
  }

  void fit(const Slice& slice, std::vector<OtlpPart>& parts) const {
    if (slice.rows.size() <= kMostRows) {
      OtlpPart part = encode(slice);
      size_t bytes = part.message.size();
      for (const Row& row : slice.rows) bytes += row.stack_bytes + kLabelBytes;
      if (bytes <= kMostBytes || !slice.is_divisible()) {
        parts.push_back(std::move(part));
        return;
      }
    }
    for (const Slice& half : halves_of(slice)) fit(half, parts);
  }

 private:
  const Parsed& tables_;
  Parsed resource_;
  Parsed profile_;
};

}  // namespace
}  // namespace otlp

std::vector<OtlpPart> split_otlp(std::string_view message) {
  using namespace otlp;
  const Parsed whole(message);
  const Parsed tables(whole.bytes(top::kDictionary));
  std::vector<OtlpPart> parts;
  for (const std::string_view resource : whole.messages(top::kResourceProfiles)) {
    const Divider divider(resource, tables);
    divider.fit(divider.whole(), parts);
  }
  return parts;
}

std::vector<OtlpPart> halve_otlp(std::string_view message) {
  using namespace otlp;
  const Parsed whole(message);
  const Parsed tables(whole.bytes(top::kDictionary));
  const Divider divider(whole.bytes(top::kResourceProfiles), tables);
  std::vector<OtlpPart> parts;
  for (const Slice& half : halves_of(divider.whole())) parts.push_back(divider.encode(half));
  return parts;
}

}  // namespace truestack
