add_executable(checksum checksum.c)
target_link_libraries(checksum PRIVATE ktr::ktr ktr_flags Threads::Threads)
