#include "native/elf/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <cstdlib>
#include <memory>

#include "os/io/descriptor.h"

namespace truestack {
namespace {

struct ClientLibrary {
  decltype(&debuginfod_begin) begin = nullptr;
  decltype(&debuginfod_find_debuginfo) find = nullptr;
  decltype(&debuginfod_end) end = nullptr;

  ClientLibrary() {
    void* handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (handle == nullptr) return;
    begin = reinterpret_cast<decltype(begin)>(dlsym(handle, "debuginfod_begin"));
    find = reinterpret_cast<decltype(find)>(dlsym(handle, "debuginfod_find_debuginfo"));
    end = reinterpret_cast<decltype(end)>(dlsym(handle, "debuginfod_end"));
  }

  bool is_loaded() const { return begin != nullptr && find != nullptr && end != nullptr; }
};

const ClientLibrary& client_library() {
  static const ClientLibrary library;
  return library;
}

}  // namespace

std::optional<std::string> why_no_debuginfod() {
  const char* urls = std::getenv("DEBUGINFOD_URLS");
  if (urls == nullptr || *urls == '\0')
    return "DEBUGINFOD_URLS is not set. Set it to the address of your distribution's server.";
  if (!client_library().is_loaded()) {
    return "libdebuginfod.so.1 was not found. Install libdebuginfod1 (Debian, Ubuntu) or "
           "elfutils-debuginfod-client (Fedora).";
  }
  return std::nullopt;
}

std::string fetch_debug_file(const std::string& build_id) {
  const ClientLibrary& library = client_library();
  if (!library.is_loaded()) return "";
  const std::unique_ptr<debuginfod_client, decltype(library.end)> client(library.begin(),
                                                                         library.end);
  const auto* digits = reinterpret_cast<const unsigned char*>(build_id.c_str());
  char* path = nullptr;
  // A length of 0 means that the id is in hexadecimal.
  if (!client || !Descriptor(library.find(client.get(), digits, 0, &path))) return "";
  const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
  return path;
}

}  // namespace truestack
