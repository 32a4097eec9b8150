# Each test_NAME.c is a program with one Check suite. The other C files here
# are shared between them.
pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)
ktr_sources(support .)
set(suites ${support})
list(FILTER suites INCLUDE REGEX "/test_[^/]*$")
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")

# These have no threads, or in store_faults only those that store has too.
if(KTR_SANITIZE STREQUAL thread)
  list(FILTER suites EXCLUDE REGEX
    "/test_(address|codec|config|format|lines|merge|segment|show|stencil|stock|store_faults|timetable|value)\\.c$")
endif()

add_library(ktr_test_support STATIC ${support})
target_link_libraries(ktr_test_support PUBLIC
  ktr_daemon ktr_client PkgConfig::CHECK)
target_compile_definitions(ktr_test_support PUBLIC
  KTR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(suite ${suites})
  get_filename_component(name "${suite}" NAME_WE)
  add_executable(${name} "${suite}")
  target_link_libraries(${name} PRIVATE ktr_test_support)
  string(REGEX REPLACE "^test_" "unit." test "${name}")
  add_test(NAME ${test} COMMAND ${name})
  set_tests_properties(${test} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()
