# Writes ktr.pc. It runs while installing, since only then is the prefix known.
get_filename_component(ktr_prefix "${CMAKE_INSTALL_PREFIX}/." ABSOLUTE)
foreach(dir ktr_libdir ktr_includedir ktr_pc_dir)
  get_filename_component(${dir} "${${dir}}" ABSOLUTE BASE_DIR "${ktr_prefix}")
endforeach()
set(ktr_pc "${ktr_pc_dir}/ktr.pc")

# Outside the system's directories, a program must be told where libktr is.
set(ktr_rpath "")
if(NOT ktr_libdir MATCHES "^(/usr)?/lib(32|64)?(/[^/]*-linux-[^/]*)?$")
  set(ktr_rpath " -Wl,-rpath,\${libdir}")
endif()
foreach(dir ktr_prefix ktr_libdir ktr_includedir)
  string(REGEX REPLACE "([ '\"#])" "\\\\\\1" ${dir} "${${dir}}")
endforeach()

# Installing the template first gives the file its mode and its manifest entry.
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/ktr.pc.in"
  DESTINATION "${ktr_pc_dir}" RENAME ktr.pc)
file(READ "${CMAKE_CURRENT_LIST_DIR}/ktr.pc.in" ktr_pc_text)
string(CONFIGURE "${ktr_pc_text}" ktr_pc_text @ONLY)
file(WRITE "$ENV{DESTDIR}${ktr_pc}" "${ktr_pc_text}")
