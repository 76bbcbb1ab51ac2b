#include "analysis/code/origin.h"

#include <algorithm>
#include <optional>

#include "base/text_fields.h"

namespace truestack {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// py-spy and others write paths relative to sys.path, so only its name tells a standard module.
// Names that scripts are often given too (code, profile, types) are left out.
constexpr std::string_view kStandardModules =
    " __future__ _ast_unparse _collections_abc _colorize _compat_pickle _markupbase"
    " _opcode_metadata _py_abc _py_warnings _pydatetime _pydecimal _pyio _pylong _pyrepl"
    " _sitebuiltins _strptime _threading_local _weakrefset abc annotationlib argparse ast asyncio"
    " base64 bdb bisect bz2 cProfile codecs codeop collections colorsys compileall concurrent"
    " configparser contextlib contextvars copy copyreg csv ctypes curses dataclasses datetime dbm"
    " decimal difflib dis doctest email encodings ensurepip enum filecmp fileinput fnmatch"
    " fractions ftplib functools genericpath getopt getpass gettext glob graphlib gzip hashlib"
    " heapq hmac html http imaplib importlib inspect io ipaddress json linecache locale logging"
    " lzma mimetypes modulefinder multiprocessing netrc ntpath nturl2path opcode operator optparse"
    " os pathlib pdb pickle pickletools pkgutil plistlib poplib posixpath pprint pstats pty"
    " py_compile pyclbr pydoc pydoc_data queue quopri random re reprlib rlcompleter runpy"
    " selectors shelve shlex shutil signal smtplib socket socketserver sqlite3 ssl statistics"
    " string stringprep struct subprocess sysconfig tabnanny tarfile tempfile textwrap threading"
    " timeit tkinter tokenize tomllib traceback tracemalloc tty typing unittest urllib uuid venv"
    " warnings weakref webbrowser wsgiref xml xmlrpc zipapp zipfile zipimport zoneinfo ";

std::string_view top_module(std::string_view path) {
  return path.substr(0, path.find_first_of("/."));
}

std::optional<std::string> below_site_packages(const std::string& path) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    const size_t at = path.rfind(folder);
    if (at != kNowhere) return path.substr(at + folder.size());
  }
  return std::nullopt;
}

std::optional<std::string> below_standard_library(const std::string& path) {
  constexpr std::string_view kFrozen = "<frozen ";
  if (path.starts_with(kFrozen) && path.ends_with('>'))
    return path.substr(kFrozen.size(), path.size() - kFrozen.size() - 1);
  for (const std::string_view folder :
       {"/lib/python2", "/lib/python3", "/lib64/python2", "/lib64/python3", "/lib/pypy",
        "/lib-python/", "/lib_pypy"}) {
    const size_t at = path.rfind(folder);
    const size_t end = at == kNowhere ? at : path.find('/', at + folder.size());
    if (end != kNowhere) return path.substr(end + 1);
  }
  // Windows and CPython's own checkout keep it in Lib.
  constexpr std::string_view kLib = "/Lib/";
  const size_t lib = path.rfind(kLib);
  std::string rest = lib == kNowhere ? path : path.substr(lib + kLib.size());
  const std::string_view module = top_module(rest);
  if (!module.empty() && kStandardModules.find(" " + std::string(module) + " ") != kNowhere)
    return rest;
  return std::nullopt;
}

Origin native_origin(FrameKind kind, const std::string& path) {
  std::string library(base_name(path));
  if (kind == FrameKind::Kernel) library = "[kernel]";
  if (library.empty()) library = kind == FrameKind::Jit ? "[jit]" : "[native]";
  const auto installed = below_site_packages(path);
  const std::string package = installed ? std::string(top_module(*installed)) : library;
  return {Origin::Kind::Native, installed.value_or(path), package, library};
}

}  // namespace

bool is_interpreter(std::string_view library) {
  if (library.starts_with("lib")) library.remove_prefix(3);
  constexpr std::string_view kPython = "python";
  library = library.substr(0, library.find(".so"));
  return library.starts_with(kPython) &&
         library.find_first_not_of("0123456789.dmt", kPython.size()) == std::string_view::npos;
}

Origin origin_of(const Stacks& stacks, const Function& function) {
  if (function.kind == FrameKind::Marker)
    return {Origin::Kind::Marker, "", stacks[function.name], stacks[function.name]};
  std::string path = stacks[function.file];
  std::ranges::replace(path, '\\', '/');
  const bool is_jitted_python = function.kind == FrameKind::Jit && path.ends_with(".py");
  if (function.kind != FrameKind::Python && !is_jitted_python)
    return native_origin(function.kind, path);

  if (const auto rest = below_site_packages(path)) {
    const std::string package(top_module(*rest));
    return {Origin::Kind::Installed, *rest, package, package};
  }
  if (const auto rest = below_standard_library(path)) {
    return {Origin::Kind::StandardLibrary, *rest, std::string(top_module(*rest)),
            "[standard library]"};
  }
  const size_t slash = path.rfind('/');
  const std::string folder = slash == kNowhere ? "." : path.substr(0, std::max<size_t>(slash, 1));
  return {Origin::Kind::Own, path, folder, "[your code]"};
}

}  // namespace truestack
