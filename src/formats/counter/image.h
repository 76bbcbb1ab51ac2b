#pragma once

// The counter's working memory. It is a mapped file, so the counts outlive a process however it
// ends, and nothing has to be saved. Only the release that wrote an image reads it.
//
// An image is a Header and then records in any order, with zero words between them. Images may
// follow one another, and add up.

#include <cstdint>
#include <string_view>

namespace truestack::image {

constexpr uint32_t kAlignment = 8;

enum class Kind : uint32_t {
  Unfinished = 0,
  Function = 1,
  Clock = 2,
  Node = 3,
  Edge = 4,
  Segment = 5,
  Header = 0x31435389,
};

struct Prefix {
  Kind kind;
  uint32_t size;  // of the whole record, a multiple of kAlignment
};

// Bits that say why the counts of a process are not to be trusted.
enum Trouble : uint32_t {
  kOutOfSpace = 1U << 0U,
  kLostTrack = 1U << 1U,
  kTracerReplaced = 1U << 2U,
  kProfilerReplaced = 1U << 3U,
  kSeedIgnored = 1U << 4U,
  kSubinterpreter = 1U << 5U,
  kThreadFoundLate = 1U << 6U,
  kChildNotFollowed = 1U << 7U,
};

struct alignas(8) Place {
  uint32_t function;
  int32_t line;
};

constexpr uint64_t kSignature = 0x0A'73'74'6E'75'6F'63'00;

// Followed by the version, the command's arguments with a NUL after each, and the working folder.
struct Header {
  static constexpr Kind kKind = Kind::Header;
  Prefix prefix;
  uint64_t signature;
  int32_t sign;  // -1 takes an earlier state of the same image off a later one
  uint32_t troubles;
  int32_t pid;
  int32_t parent_pid;
  uint32_t version_size;
  uint32_t command_size;
  uint32_t folder_size;
  Place last_place;  // of the last instruction that was counted
};

// Followed by the name, the file and, if that is relative, the working folder. The folder and the
// ids are those of its first call: they say how the source may be read.
struct Function {
  static constexpr Kind kKind = Kind::Function;
  Prefix prefix;
  uint32_t id;  // from 1
  uint32_t is_builtin;
  int32_t line;
  uint32_t name_size;
  uint32_t file_size;
  uint32_t folder_size;
  uint32_t uid;
  uint32_t gid;
};

// The opcodes that one thread has run. A total loses the clock when its outermost call begins and
// gains it when that ends, so the total of a call in progress still lacks the clock.
struct Clock {
  static constexpr Kind kKind = Kind::Clock;
  Prefix prefix;
  uint64_t opcodes;
  uint32_t id;
};

struct Node {
  static constexpr Kind kKind = Kind::Node;
  Prefix prefix;
  uint64_t total;
  uint64_t outermost_calls;
  uint32_t depth;
  uint32_t function;
  uint32_t clock;
};

struct Edge {
  static constexpr Kind kKind = Kind::Edge;
  Prefix prefix;
  uint64_t calls;
  uint64_t outermost_calls;
  uint64_t total;
  uint64_t self;
  uint32_t is_open;
  uint32_t caller;  // 0 at the bottom of a stack
  int32_t line;
  uint32_t callee;
  uint32_t clock;
};

struct LineShare {
  int32_t line;
  uint32_t opcodes;
};

// Instructions that run together. Followed by their LineShares.
struct Segment {
  static constexpr Kind kKind = Kind::Segment;
  Prefix prefix;
  uint64_t runs;
  uint32_t function;
  uint32_t lines;
};

constexpr std::string_view kImageExtension = ".counts";

}  // namespace truestack::image
