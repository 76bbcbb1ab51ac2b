#include "source/text_cache.h"

#include <minizip/unzip.h>

#include <cstdio>

#include "native/elf/regular_file.h"

namespace truestack {
namespace {

// Opening the archive again by a name would not be with the target's rights.
void* open_stream(void* /*opaque*/, const void* file, int /*mode*/) {
  const int fd = dup(static_cast<const Descriptor*>(file)->get());
  return fd < 0 ? nullptr : fdopen(fd, "rb");
}

std::string read_member(const Descriptor& file, const std::string& member) {
  constexpr int kCaseSensitive = 1;
  zlib_filefunc64_def access{};
  fill_fopen64_filefunc(&access);
  access.zopen64_file = open_stream;
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen2_64(&file, &access), unzClose);
  unz_file_info64 entry{};
  if (!archive || unzLocateFile(archive.get(), member.c_str(), kCaseSensitive) != UNZ_OK ||
      unzGetCurrentFileInfo64(archive.get(), &entry, nullptr, 0, nullptr, 0, nullptr, 0) !=
          UNZ_OK ||
      entry.uncompressed_size > kLargestSource || unzOpenCurrentFile(archive.get()) != UNZ_OK)
    return "";
  std::string bytes(entry.uncompressed_size, '\0');
  const int size =
      unzReadCurrentFile(archive.get(), bytes.data(), static_cast<unsigned>(bytes.size()));
  const bool is_whole = unzCloseCurrentFile(archive.get()) == UNZ_OK && size == std::ssize(bytes);
  return is_whole ? bytes : "";
}

const std::string& own_name(const OpenedFile& file) {
  return file.member.empty() ? file.name : file.member;
}

}  // namespace

std::shared_ptr<const SourceText> TextCache::read(const OpenedFile& file) {
  constexpr size_t kSpareEntries = 1000;
  if (texts_.size() > 2 * size_after_tidying_ + kSpareEntries) {
    std::erase_if(texts_, [](const auto& entry) { return entry.second.expired(); });
    size_after_tidying_ = texts_.size();
  }
  auto& known = texts_[{file.device, file.inode, file.size, file.changed_unix_ns, file.member}];
  if (auto text = known.lock()) return text;
  std::string bytes;
  if (!file.member.empty()) {
    bytes = read_member(file.fd, file.member);
  } else if (file.size <= kLargestSource) {
    bytes = read_part(file.fd, 0, file.size);
  }
  auto text =
      bytes.empty() ? nullptr : SourceText::decode(bytes, !is_compiled_source(own_name(file)));
  known = text;
  return text;
}

bool is_named_as_source(const OpenedFile& file, const SourceText& text) {
  const std::string& name = own_name(file);
  const std::string_view first = text.line(1).value_or("");
  return name.ends_with(".py") || name.ends_with(".pyw") || name.ends_with(".wsgi") ||
         is_compiled_source(name) ||
         (first.starts_with("#!") && first.find("python") != std::string_view::npos);
}

}  // namespace truestack
