add_executable(workload workload.c)
target_link_libraries(workload PRIVATE ktr ktr_flags Threads::Threads)

add_executable(threads threads.c)
target_link_libraries(threads PRIVATE ktr ktr_flags Threads::Threads)

add_executable(senders senders.c)
target_link_libraries(senders PRIVATE ktr_client)

foreach(tool cputime delays)
  add_executable(${tool} ${tool}.c)
  target_link_libraries(${tool} PRIVATE ktr_flags)
endforeach()

# Only "./run bench" installs LTTng.
find_package(PkgConfig REQUIRED)
pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
  add_executable(workload_lttng workload.c)
  target_compile_definitions(workload_lttng PRIVATE WITH_LTTNG)
  target_link_libraries(workload_lttng PRIVATE PkgConfig::LTTNG ktr_flags
    Threads::Threads)
endif()
