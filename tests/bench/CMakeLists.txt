add_executable(workload workload.c)
target_link_libraries(workload PRIVATE ktr ktr_flags Threads::Threads)
