# Programs that use libktr as users do, for the tests in tests/e2e. They are
# separate programs because they fork, exec and unload the library.
add_executable(lifecycle lifecycle.c)
target_link_libraries(lifecycle PRIVATE ktr ktr_flags Threads::Threads)

foreach(program confine hardship logging)
  add_executable(${program} ${program}.c sandbox_${ktr_system}.c)
  target_link_libraries(${program} PRIVATE ktr ktr_flags Threads::Threads)
endforeach()

add_executable(switched switched.c sandbox_${ktr_system}.c)
target_link_libraries(switched PRIVATE ktr ktr_flags ${CMAKE_DL_LIBS})

add_executable(listed listed.c)
target_link_libraries(listed PRIVATE ktr ktr_flags ${CMAKE_DL_LIBS})

# Each pair defines the same classes in opposite orders.
add_library(classes_library_one SHARED classes_library.c)
add_library(classes_library_two SHARED classes_library.c)
add_executable(classes_one classes.c)
add_executable(classes_two classes.c)
target_compile_definitions(classes_library_one PRIVATE
  ENTRY=library_one FIRST_NAME="db" SECOND_NAME="http")
target_compile_definitions(classes_library_two PRIVATE
  ENTRY=library_two FIRST_NAME="http" SECOND_NAME="db")
target_compile_definitions(classes_one PRIVATE FIRST_NAME="cache" SECOND_NAME="io")
target_compile_definitions(classes_two PRIVATE FIRST_NAME="io" SECOND_NAME="Cache")
target_link_libraries(classes_one PRIVATE classes_library_one classes_library_two)
target_link_libraries(classes_two PRIVATE classes_library_two classes_library_one)
foreach(target classes_library_one classes_library_two classes_one classes_two)
  target_link_libraries(${target} PRIVATE ktr ktr_flags)
endforeach()

add_executable(loader loader.c)
target_link_libraries(loader PRIVATE ktr_flags Threads::Threads ${CMAKE_DL_LIBS})
add_library(plugin_shared MODULE plugin.c)
target_link_libraries(plugin_shared PRIVATE ktr ktr_flags)
add_library(plugin_static MODULE plugin.c)
target_link_libraries(plugin_static PRIVATE ktr_static ktr_flags)
add_library(plugin_pinned MODULE plugin.c)
target_link_libraries(plugin_pinned PRIVATE ktr_static ktr_flags)
target_link_options(plugin_pinned PRIVATE "LINKER:-z,nodelete")

# Stacks are tested as they are shipped: optimised, and without frame pointers.
set_source_files_properties(deep.c stacks.c crashes.c PROPERTIES
  COMPILE_OPTIONS "-O2;-fomit-frame-pointer")
foreach(name one other)
  foreach(library deep_${name} deep_${name}_plain)
    add_library(${library} MODULE deep.c)
    target_compile_definitions(${library} PRIVATE NAME=${name})
    target_link_libraries(${library} PRIVATE ktr ktr_flags)
  endforeach()
  target_link_options(deep_${name} PRIVATE "LINKER:--build-id=sha1")
  target_link_options(deep_${name}_plain PRIVATE "LINKER:--build-id=none")
endforeach()
add_executable(stacks stacks.c sandbox_${ktr_system}.c)
target_link_libraries(stacks PRIVATE ktr ktr_flags ${CMAKE_DL_LIBS})
add_executable(crashes_shared crashes.c sandbox_${ktr_system}.c)
target_link_libraries(crashes_shared PRIVATE ktr ktr_flags Threads::Threads)
add_executable(crashes_archive crashes.c sandbox_${ktr_system}.c)
target_link_libraries(crashes_archive PRIVATE ktr_static ktr_flags)

add_executable(wrapped_shared wrapped.c)
target_link_libraries(wrapped_shared PRIVATE ktr ktr_flags Threads::Threads)
add_executable(wrapped_archive wrapped.c)
target_link_libraries(wrapped_archive PRIVATE ktr_static ktr_flags)
# Not every system has a static libc, and no sanitizer works with one.
find_library(KTR_STATIC_LIBC libc.a)
if(KTR_STATIC_LIBC AND NOT KTR_SANITIZE)
  add_executable(wrapped_static wrapped.c)
  target_link_libraries(wrapped_static PRIVATE ktr_static ktr_flags -static)
  add_executable(crashes_static crashes.c sandbox_${ktr_system}.c)
  target_link_libraries(crashes_static PRIVATE ktr_static ktr_flags -static)
endif()
