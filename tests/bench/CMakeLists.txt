add_executable(workload workload.c)
target_link_libraries(workload PRIVATE ktr ktr_flags Threads::Threads)

add_executable(threads threads.c)
target_link_libraries(threads PRIVATE ktr ktr_flags Threads::Threads)

add_executable(senders senders.c)
target_link_libraries(senders PRIVATE ktr_client)

add_executable(delays delays.c)
target_link_libraries(delays PRIVATE ktr_flags)

# Only "./run bench" installs LTTng.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
  add_executable(workload_lttng EXCLUDE_FROM_ALL workload.c)
  target_compile_definitions(workload_lttng PRIVATE WITH_LTTNG)
  target_link_libraries(workload_lttng PRIVATE PkgConfig::LTTNG ktr_flags
    Threads::Threads)
endif()
