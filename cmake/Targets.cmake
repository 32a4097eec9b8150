# How every target in the project is compiled.
add_library(ktr_flags INTERFACE)
target_include_directories(ktr_flags INTERFACE
  "${PROJECT_SOURCE_DIR}"
  "${ktr_config_dir}"
  "${PROJECT_SOURCE_DIR}/kernel/include"
  "${PROJECT_SOURCE_DIR}/kernel/user")
target_compile_definitions(ktr_flags INTERFACE
  _GNU_SOURCE _FILE_OFFSET_BITS=64 KTR_RELEASE="${PROJECT_VERSION}")
target_compile_options(ktr_flags INTERFACE
  -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla
  "$<$<COMPILE_LANGUAGE:C>:-std=gnu11;-Wstrict-prototypes;-Wmissing-prototypes>"
  "$<$<BOOL:${KTR_WERROR}>:-Werror>")
# In a loop over two arrays of one structure, gcc 12 can address one from a base
# of zero. It then takes that for a null pointer, and drops the loop's stores.
target_compile_options(ktr_flags INTERFACE
  "$<$<C_COMPILER_ID:GNU>:-fno-delete-null-pointer-checks>")
if(KTR_SANITIZE)
  add_compile_options(-fsanitize=${KTR_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_compile_definitions(KTR_SANITIZED)
  add_link_options(-fsanitize=${KTR_SANITIZE})
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
string(TOLOWER "${CMAKE_SYSTEM_NAME}" ktr_system)

# The C files of some folders. A file named *_linux.c or *_freebsd.c is
# compiled only for that system.
function(ktr_sources result)
  list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  foreach(system linux freebsd)
    if(NOT system STREQUAL ktr_system)
      list(FILTER files EXCLUDE REGEX "_${system}\\.c$")
    endif()
  endforeach()
  set(${result} ${files} PARENT_SCOPE)
endfunction()
