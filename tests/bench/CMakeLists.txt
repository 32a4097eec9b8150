# The benchmarks' programs. The workloads are built once for each tracer, so
# that ktr and LTTng run the same code.

add_executable(workload workload.c)
target_link_libraries(workload PRIVATE ktr ktr_flags Threads::Threads)

add_executable(one_call one_call.c)
target_link_libraries(one_call PRIVATE ktr ktr_flags)

add_executable(threads threads.c)
target_link_libraries(threads PRIVATE ktr ktr_flags Threads::Threads)

add_executable(senders senders.c)
target_link_libraries(senders PRIVATE ktr_client_cmd ktr_daemon)

foreach(tool cputime delays)
  add_executable(${tool} ${tool}.c)
  target_link_libraries(${tool} PRIVATE ktr_flags)
endforeach()

add_executable(transcribe recorded/transcribe.c)
target_link_libraries(transcribe PRIVATE ktr_client_view)

set(recorded "${CMAKE_CURRENT_SOURCE_DIR}/recorded")
add_custom_command(OUTPUT sites_ktr.c sites_lttng.c sites_lttng.h
  COMMAND awk -f "${recorded}/sites.awk" "${recorded}/sites.tsv"
  DEPENDS recorded/sites.awk recorded/sites.tsv VERBATIM)
# The kinds do not tell long from long long.
set_source_files_properties(sites_ktr.c PROPERTIES COMPILE_OPTIONS -Wno-format)
add_executable(playback recorded/playback.c sites_ktr.c)
target_link_libraries(playback PRIVATE ktr ktr_flags)

# Only "./run bench" installs LTTng.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
  add_executable(workload_lttng workload.c)
  target_compile_definitions(workload_lttng PRIVATE WITH_LTTNG)
  target_link_libraries(workload_lttng PRIVATE PkgConfig::LTTNG ktr_flags
    Threads::Threads)

  add_executable(playback_lttng recorded/playback.c sites_lttng.c)
  target_include_directories(playback_lttng PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(playback_lttng PRIVATE PkgConfig::LTTNG ktr_flags)
  # One at a time makes the sources.
  add_dependencies(playback_lttng playback)
endif()
