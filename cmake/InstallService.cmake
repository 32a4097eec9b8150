# Writes the service and the default configuration. It runs while installing,
# since only then is the prefix known.
get_filename_component(ktr_prefix "${CMAKE_INSTALL_PREFIX}/." ABSOLUTE)
get_filename_component(ktr_sbindir "${ktr_sbindir}" ABSOLUTE
  BASE_DIR "${ktr_prefix}")
set(ktr_sysconfdir "${ktr_prefix}/etc")
if(ktr_prefix STREQUAL /usr)
  set(ktr_sysconfdir /etc)
endif()
set(ktr_daemon "${CMAKE_CURRENT_LIST_DIR}/../daemon")

# Installing the template first gives the file its mode and its manifest entry.
function(ktr_install_filled template type folder name)
  file(INSTALL "${template}" TYPE ${type} DESTINATION "${folder}" RENAME ${name})
  file(READ "${template}" text)
  string(REPLACE "%%PREFIX%%" "${ktr_prefix}" text "${text}")
  string(CONFIGURE "${text}" text @ONLY)
  file(WRITE "$ENV{DESTDIR}${folder}/${name}" "${text}")
endfunction()

if(ktr_system STREQUAL freebsd)
  ktr_install_filled("${ktr_daemon}/freebsd/ktrd.in" PROGRAM
    "${ktr_prefix}/etc/rc.d" ktrd)
  file(INSTALL "${ktr_daemon}/ktrd.conf" DESTINATION "${ktr_sysconfdir}"
    RENAME ktrd.conf.sample)
else()
  ktr_install_filled("${ktr_daemon}/linux/ktrd.service.in" FILE
    "${ktr_prefix}/lib/systemd/system" ktrd.service)
  if(NOT EXISTS "$ENV{DESTDIR}${ktr_sysconfdir}/ktrd.conf")
    file(INSTALL "${ktr_daemon}/ktrd.conf" DESTINATION "${ktr_sysconfdir}")
  endif()
endif()
