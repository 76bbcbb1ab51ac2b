#include "cli/page_options.h"

namespace truestack {

Option no_source_option(PageOptions& page) {
  return {"--no-source", "", "Leave the source files out of an HTML page", &page.omits_source};
}

std::unique_ptr<Sink> make_writer(const Format& format, Profile& profile, OutputFile& output,
                                  const PageOptions& page) {
  return format.name == "html" ? make_page_writer(profile, output, page)
                               : format.make_writer(profile, output);
}

}  // namespace truestack
