# auditwheel bundles only what is linked, and src/sending/http.cpp loads libcurl at run time. This
# empty library links it, so that the wheel has one for machines that don't.

find_library(CURL_LIBRARY curl REQUIRED)
file(CONFIGURE OUTPUT spare_curl.cpp CONTENT "")
add_library(spare_curl MODULE ${PROJECT_BINARY_DIR}/spare_curl.cpp)
set_target_properties(spare_curl PROPERTIES
  OUTPUT_NAME truestack_curl LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(spare_curl PRIVATE -Wl,--no-as-needed ${CURL_LIBRARY} -Wl,--as-needed)
install(TARGETS spare_curl DESTINATION truestack/lib)
