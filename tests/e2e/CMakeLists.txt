# Each test_NAME.sh is one test to CTest, and holds several scenarios.
file(GLOB scripts CONFIGURE_DEPENDS test_*.sh)
# These run no program of the build that a sanitizer could look into.
if(KTR_SANITIZE)
  list(FILTER scripts EXCLUDE REGEX "/test_(harness|macros|manual|options|own_classes|package)\\.sh$")
endif()
# These start no threads that the other tests do not.
if(KTR_SANITIZE STREQUAL thread)
  list(FILTER scripts EXCLUDE REGEX
    "/test_(boots|dump_text|ktrctl_(dump|list|pager|show|usability)|nats_cluster|timelines)\\.sh$")
endif()
foreach(script ${scripts})
  get_filename_component(name "${script}" NAME_WE)
  string(REGEX REPLACE "^test_" "e2e." test "${name}")
  add_test(NAME ${test} COMMAND bash "${script}")
  set_tests_properties(${test} PROPERTIES LABELS e2e TIMEOUT 600
    SKIP_RETURN_CODE 77 ENVIRONMENT "KTR_BUILD=${PROJECT_BINARY_DIR}")
  # The longest start first, counting their long scenarios.
  if(test MATCHES "package|remote|triggers_watch|slow_disk|reload")
    set_tests_properties(${test} PROPERTIES COST 120)
  elseif(test MATCHES "nats|forward|full_disk|ahead")
    set_tests_properties(${test} PROPERTIES COST 60)
  endif()
endforeach()
