# Writes the rc.d script. It runs while installing, since only then is the
# prefix known.
get_filename_component(ktr_prefix "${CMAKE_INSTALL_PREFIX}/." ABSOLUTE)
set(ktr_template "${CMAKE_CURRENT_LIST_DIR}/../daemon/freebsd/ktrd.in")

file(INSTALL "${ktr_template}" TYPE PROGRAM
  DESTINATION "${ktr_prefix}/etc/rc.d" RENAME ktrd)
file(READ "${ktr_template}" ktr_script)
string(REPLACE "%%PREFIX%%" "${ktr_prefix}" ktr_script "${ktr_script}")
file(WRITE "$ENV{DESTDIR}${ktr_prefix}/etc/rc.d/ktrd" "${ktr_script}")
