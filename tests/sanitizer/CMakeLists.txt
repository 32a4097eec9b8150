# What the programs under test need in order to run under a sanitizer.
add_library(ktr_signal_state OBJECT signals.c)
target_link_libraries(ktr_signal_state PRIVATE ktr_flags)
if(KTR_SANITIZE STREQUAL thread)
  target_link_libraries(ktrd PRIVATE ktr_signal_state)
  target_link_libraries(ktrctl PRIVATE ktr_signal_state)
endif()
