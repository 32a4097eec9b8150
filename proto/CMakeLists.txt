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

ktr_layer(ktr_format format
  ktr_reader ktr_messages PkgConfig::ZSTD PkgConfig::XXHASH)
ktr_layer(ktr_store store ktr_format)
ktr_layer(ktr_net net ktr_format PkgConfig::EVENT PkgConfig::SSL)
if(NATS_FOUND)
  ktr_sources(nats_sources nats)
  list(FILTER nats_sources EXCLUDE REGEX "/absent\\.c$")
  # So that it is compiled and linted in every build.
  add_library(ktr_nats_absent OBJECT nats/absent.c)
  target_link_libraries(ktr_nats_absent PRIVATE ktr_net)
else()
  set(nats_sources nats/absent.c nats/address.c nats/message.c)
endif()
add_library(ktr_nats STATIC ${nats_sources})
target_link_libraries(ktr_nats PUBLIC ktr_net
  $<TARGET_NAME_IF_EXISTS:PkgConfig::NATS>)
ktr_layer(ktr_flow flow ktr_store ktr_nats m)

# The column loops are written to be vectorised, which gcc 12 leaves to -O3.
set_source_files_properties(format/column.c PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:RelWithDebInfo>:-O3>")
