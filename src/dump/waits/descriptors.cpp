#include "dump/waits/descriptors.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "os/process/access.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

uint64_t number_in(std::string_view text, int base = 10) { return take_number(text, base); }

// The kernel prints an address as 32-bit words in the machine's order. Empty without a port.
std::string spell_endpoint(std::string_view field) {
  constexpr size_t kWordDigits = 8;
  const std::string_view host = field.substr(0, field.find(':'));
  const uint64_t port = number_in(field.substr(field.find(':') + 1), 16);
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < std::min(words.size(), host.size() / kWordDigits); ++i)
    words.at(i) = static_cast<uint32_t>(number_in(host.substr(i * kWordDigits, kWordDigits), 16));
  const bool is_v6 = host.size() > kWordDigits;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_v6 ? AF_INET6 : AF_INET, words.data(), text.data(), text.size());
  if (port == 0) return "";
  return is_v6 ? fmt::format("[{}]:{}", text.data(), port)
               : fmt::format("{}:{}", text.data(), port);
}

// 0 unless a descriptor's link is to a pipe.
uint64_t pipe_named(std::string_view target) {
  constexpr std::string_view kPipe = "pipe:[";
  return target.starts_with(kPipe) ? number_in(target.substr(kPipe.size())) : 0;
}

}  // namespace

// A descriptor's link has the permissions with which it was opened.
std::set<PipeEnd> open_pipes(pid_t pid) {
  namespace fs = std::filesystem;
  std::set<PipeEnd> ends;
  std::error_code failure;
  std::error_code ignored;
  for (fs::directory_iterator link(fmt::format("/proc/{}/fd", pid), failure);
       !failure && link != fs::directory_iterator(); link.increment(failure)) {
    const uint64_t inode = pipe_named(fs::read_symlink(*link, ignored).native());
    if (inode == 0) continue;
    const fs::perms mode = fs::symlink_status(*link, ignored).permissions();
    if ((mode & fs::perms::owner_read) != fs::perms::none) ends.insert({inode, false});
    if ((mode & fs::perms::owner_write) != fs::perms::none) ends.insert({inode, true});
  }
  return ends;
}

OpenFile Descriptors::describe(int fd) {
  const std::string link = fmt::format("/proc/{}/fd/{}", tid_.value_or(0), fd);
  std::error_code ignored;
  const std::string target = tid_ ? std::filesystem::read_symlink(link, ignored).string() : "";
  if (target.empty()) return {WaitKind::File, fmt::format("descriptor {}", fd)};
  OpenFile file{WaitKind::File, target};
  if (const uint64_t inode = pipe_named(target)) file = {WaitKind::Pipe, "a pipe", inode};
  if (target.starts_with("socket:["))
    file = {WaitKind::Socket,
            describe_socket(link, number_in(target.substr(target.find('[') + 1)))};
  file.text += fd == STDIN_FILENO ? " (standard input)" : fmt::format(" (descriptor {})", fd);
  return file;
}

// A table takes the kernel milliseconds to list, so the socket is first asked which one it is in.
std::string Descriptors::describe_socket(const std::string& link, uint64_t inode) {
  std::array<char, 32> name{};
  getxattr(link.c_str(), "system.sockprotoname", name.data(), name.size() - 1);
  const std::string_view protocol = name.data();
  const bool is_unix = protocol.starts_with("UNIX");
  const bool is_tcp = protocol.starts_with("TCP");
  if (!is_unix && !is_tcp && !protocol.starts_with("UDP")) return "a socket";
  const std::string table =
      fmt::format("{}{}", is_tcp ? "tcp" : "udp", protocol.ends_with('6') ? "6" : "");
  const auto& sockets = sockets_in(is_unix ? "unix" : table);
  const std::string_view family = is_unix ? "Unix" : protocol.substr(0, 3);
  const auto found = sockets.find(inode);
  return found == sockets.end() ? fmt::format("a {} socket", family)
                                : fmt::format("{} socket {}", family, found->second);
}

const std::map<uint64_t, std::string>& Descriptors::sockets_in(const std::string& table) {
  const auto [entry, is_new] = tables_.try_emplace(table);
  const std::string text = is_new ? read_proc(*tid_, "net/" + table) : "";
  for (const std::string_view line : split_fields(text, '\n')) {
    const std::vector<std::string_view> fields = split_fields(line, ' ');
    if (table == "unix" && fields.size() > 7) {
      entry->second[number_in(fields[6])] = std::string(fields[7].begin(), line.end());
    } else if (table != "unix" && fields.size() > 9) {
      const std::string peer = spell_endpoint(fields[2]);
      entry->second[number_in(fields[9])] =
          spell_endpoint(fields[1]) + (peer.empty() ? "" : " -> " + peer);
    }
  }
  return entry->second;
}

std::vector<int> Descriptors::watched_by(int epoll_fd) const {
  std::vector<int> fds;
  const std::string text = tid_ ? read_proc(*tid_, fmt::format("fdinfo/{}", epoll_fd)) : "";
  for (const std::string_view line : split_fields(text, '\n')) {
    if (line.starts_with("tfd:")) fds.push_back(static_cast<int>(number_in(line.substr(4))));
  }
  std::ranges::sort(fds);
  return fds;
}

// A lock's line is followed by those of its waiters:
//   1: FLOCK  ADVISORY  WRITE 123 08:01:4567 0 EOF
//   1: -> FLOCK  ADVISORY  WRITE 456 08:01:4567 0 EOF
pid_t Descriptors::lock_holder(int fd) const {
  if (!tid_) return 0;
  const auto pid = static_cast<uint64_t>(process_of(*tid_));
  const std::string inode =
      fmt::format(":{}", status_number(read_proc(*tid_, fmt::format("fdinfo/{}", fd)), "ino"));
  const std::string text = read_file("/proc/locks");
  pid_t holder = 0;
  for (const std::string_view line : split_fields(text, '\n')) {
    const std::vector<std::string_view> fields = split_fields(line, ' ');
    if (fields.size() < 7) continue;
    if (fields[1] != "->") {
      holder = static_cast<pid_t>(number_in(fields[4]));
    } else if (number_in(fields[5]) == pid && fields[6].ends_with(inode)) {
      return holder;
    }
  }
  return 0;
}

}  // namespace truestack
