# Generates the protobuf messages, and gives each folder its outside libraries.
file(GLOB schemas CONFIGURE_DEPENDS format/*.proto)
set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
foreach(schema ${schemas})
  get_filename_component(name "${schema}" NAME_WE)
  add_custom_command(
    OUTPUT "${generated}/${name}.pb-c.c" "${generated}/${name}.pb-c.h"
    COMMAND "${PROTOC_C}" "--c_out=${generated}"
      "--proto_path=${CMAKE_CURRENT_SOURCE_DIR}/format" "${schema}"
    DEPENDS ${schemas})
  list(APPEND messages "${generated}/${name}.pb-c.c")
endforeach()
add_library(ktr_messages STATIC ${messages})
target_include_directories(ktr_messages SYSTEM PUBLIC "${generated}")
target_link_libraries(ktr_messages PUBLIC PkgConfig::PROTOBUF)

target_link_libraries(ktr_proto_util PUBLIC ktr_unwrapped Threads::Threads m)
target_link_libraries(ktr_proto_format PUBLIC
  ktr_messages PkgConfig::ZSTD PkgConfig::XXHASH)
if(ktr_system STREQUAL "linux")
  target_link_libraries(ktr_proto_tracefs PUBLIC PkgConfig::TRACEEVENT PkgConfig::TRACEFS)
  # A cross build must list the system calls of its target.
  separate_arguments(flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  if(CMAKE_SYSROOT)
    list(APPEND flags "--sysroot=${CMAKE_SYSROOT}")
  endif()
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
    list(APPEND flags "--target=${CMAKE_C_COMPILER_TARGET}")
  endif()
  execute_process(
    COMMAND "${CMAKE_C_COMPILER}" ${flags} -E -dM -include sys/syscall.h -x c /dev/null
    OUTPUT_VARIABLE macros)
  string(REGEX MATCHALL " SYS_[a-z0-9_]+ " calls "${macros}")
  if(NOT calls)
    message(FATAL_ERROR "<sys/syscall.h> lists no calls; install libc's headers")
  endif()
  list(SORT calls)
  list(TRANSFORM calls REPLACE " SYS_(.*) " "[SYS_\\1] = NAME(\"\\1\"),\n")
  list(JOIN calls "" calls)
  file(CONFIGURE OUTPUT "${generated}/call_names.inc" CONTENT "${calls}")
endif()
target_include_directories(ktr_proto_symbols PRIVATE ${ELF_INCLUDE_DIRS})
target_link_directories(ktr_proto_symbols PUBLIC ${ELF_LIBRARY_DIRS})
target_link_libraries(ktr_proto_symbols PUBLIC elf PkgConfig::XXHASH)
target_link_libraries(ktr_proto_net PUBLIC PkgConfig::EVENT PkgConfig::SSL)
target_link_libraries(ktr_proto_nats PUBLIC ${CMAKE_DL_LIBS})
if(ktr_system STREQUAL "linux")
  target_link_libraries(ktr_proto_dump PUBLIC elf PkgConfig::KDUMPFILE)
else()
  target_link_libraries(ktr_proto_dump PUBLIC elf kvm)
endif()

# The column loops are written to be vectorised, which gcc 12 leaves to -O3.
set_source_files_properties(format/column.c DIRECTORY "${PROJECT_SOURCE_DIR}"
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:RelWithDebInfo>:-O3>")
