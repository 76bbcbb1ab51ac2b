#include "cpython/suspended/greenlet_layout.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text_fields.h"
#include "os/memory/loaded_image.h"

namespace truestack {
namespace {

constexpr uint64_t kOldestGreenlet = 3;
constexpr int32_t kWord = kPointerSize;
constexpr int32_t kLongestBody = 40 * kWord;

bool is_too_old(std::string_view version) { return take_number(version) < kOldestGreenlet; }

std::optional<LoadedImage> image_around(Memory& memory, Address inside) {
  constexpr size_t kMostPages = 4096;
  Address page{value_of(inside) / kPageBytes * kPageBytes};
  for (size_t i = 0; i < kMostPages; ++i, page = page + -kPageBytes) {
    if (memory.bytes({page, SELFMAG}) == ELFMAG) return LoadedImage::open(memory, page);
  }
  return std::nullopt;
}

}  // namespace

void GreenletLayout::find_classes(Address type) {
  const auto image = image_around(memory_, type);
  const auto first_word = [&](std::string_view table_name) {
    const Address table = image ? image->find_symbol(table_name) : Address::Null;
    return table == Address::Null ? table : table + 2 * kPointerSize;
  };
  user_class_ = first_word("_ZTVN8greenlet12UserGreenletE");
  main_class_ = first_word("_ZTVN8greenlet12MainGreenletE");
  const int64_t size = memory_.read<int64_t>(type + layout_.type_basic_size).value_or(0);
  // Nothing can be read of a process that has exited.
  if (size == 0) version_.clear();
  is_unknown_ = size != 0 && (user_class_ == Address::Null || main_class_ == Address::Null ||
                              size != body_offset() + kPointerSize);
}

bool GreenletLayout::find_library(Modules& modules, const Interpreter& interpreter) {
  if (version_.empty()) {
    const Address type = modules.attribute(interpreter, "greenlet", "greenlet");
    const auto version =
        type == Address::Null
            ? std::nullopt
            : objects_.string(modules.attribute(interpreter, "greenlet", "__version__"));
    if (!version) return false;
    version_ = version->text;
    is_unknown_ = is_too_old(version_);
    if (!is_unknown_) find_classes(type);
  }
  return !version_.empty() && !is_unknown_;
}

// The members of Greenlet and its parts, in greenlet's TGreenlet.hpp. From 3.1 the link to the
// object comes first. Before, it follows them.
std::optional<GreenletFields> GreenletLayout::fit(View body, int32_t object) const {
  GreenletFields fields{.object = object, .handler = object == kWord ? 2 * kWord : kWord};
  fields.stack_start = fields.handler + kWord + layout_.handled_size + 2 * kWord;
  fields.stack_copy = fields.stack_start + 2 * kWord;
  fields.stack_copied = fields.stack_start + 3 * kWord;
  fields.top_frame = fields.stack_start + 6 * kWord;
  for (int32_t at = fields.top_frame + kWord; at < kLongestBody; at += kWord) {
    const Address main = body.pointer(at);
    if (main == Address::Null || memory_.pointer(body_of(main)) != main_class_) continue;
    const int32_t end_of_base = object == kWord ? at : at - kWord;
    if ((object != kWord && object != end_of_base) ||
        memory_.pointer(body_of(main) + end_of_base) != main)
      return std::nullopt;
    fields.main = at;
    fields.thread = end_of_base + kWord;
    fields.size = static_cast<size_t>(at) + kWord;
    const bool cuts_link = version_ == "3.0.0" || version_ == "3.0.1" || version_ == "3.0.2";
    if (cuts_link && layout_.first_shim_owner != kAbsent) fields.second_frame = end_of_base - kWord;
    return fields;
  }
  return std::nullopt;
}

const GreenletFields* GreenletLayout::learn_from(Address body) {
  if (is_unknown_) return nullptr;
  if (fields_) return &*fields_;
  Range extent{body, kLongestBody};
  if (!memory_.bytes(extent)) extent.size = std::min(extent.size, rest_of_page(body));
  const std::string bytes = memory_.bytes(extent).value_or("");
  const View words(bytes);
  if (words.pointer(0) != user_class_) return nullptr;
  for (int32_t object = kWord; object < kLongestBody; object += kWord) {
    if (words.pointer(object) == Address::Null || body_of(words.pointer(object)) != body) continue;
    // One that has not started has nothing between its first members and its function.
    const int32_t first = object == kWord ? 2 * kWord : kWord;
    const std::string_view state = std::string_view(bytes).substr(first, 10 * size_t{kWord});
    if (std::ranges::all_of(state, [](char byte) { return byte == 0; })) return nullptr;
    fields_ = fit(words, object);
    if (!fields_ && memory_.bytes(extent) == bytes) give_up();
    break;
  }
  return fields_ ? &*fields_ : nullptr;
}

std::optional<std::string> GreenletLayout::obstacle() const {
  if (!is_unknown_) return std::nullopt;
  if (is_too_old(version_)) {
    return fmt::format("greenlet {} is too old. Upgrade it to {}.0 or later.", version_,
                       kOldestGreenlet);
  }
  return fmt::format(
      "this build of greenlet {} has a layout that truestack doesn't know. Upgrade "
      "truestack, or install greenlet from its wheel.",
      version_);
}

}  // namespace truestack
