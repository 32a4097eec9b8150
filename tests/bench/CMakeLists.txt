add_executable(workload workload.c)
target_link_libraries(workload PRIVATE ktr ktr_flags Threads::Threads)

add_executable(threads threads.c)
target_link_libraries(threads PRIVATE ktr ktr_flags Threads::Threads)

add_executable(senders senders.c)
target_link_libraries(senders PRIVATE ktr_client)
