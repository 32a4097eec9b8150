# What a user can choose when configuring.
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(ktr_top_level ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
else()
  set(ktr_top_level OFF)
endif()

option(KTR_BUILD_PROGRAMS "Build ktrd and ktrctl as well as libktr"
  ${ktr_top_level})
option(KTR_BUILD_TESTS "Build the tests and benchmarks" OFF)
option(KTR_WERROR "Treat warnings as errors" OFF)
set(KTR_SANITIZE "" CACHE STRING "A list for -fsanitize, such as thread")
