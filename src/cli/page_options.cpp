#include "cli/page_options.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "formats/truestack/truestack.h"

namespace truestack {

Option no_source_option(PageOptions& page) {
  return {"--no-source", "", "Save no source code, in a recording or a page", &page.omits_source};
}

std::unique_ptr<Sink> make_writer(const Format& format, Profile& profile, OutputFile& output,
                                  const PageOptions& page) {
  if (format.name == "html") return make_page_writer(profile, output, page);
  if (format.name == "truestack") return make_truestack_writer(profile, output, !page.omits_source);
  return format.make_writer(profile, output);
}

PageOptions noting_source(PageOptions page, std::string& note) {
  page.on_source = [&note](size_t files) {
    note = fmt::format("The page holds source code from {}. --no-source leaves it out.\n",
                       format_count(files, "file", "files"));
  };
  return page;
}

}  // namespace truestack
