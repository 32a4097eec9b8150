# Debian's zsh looks for a system package's completions in a place of their own.
set(ktr_functions site-functions)
if(CMAKE_INSTALL_PREFIX MATCHES "^/usr/?$" AND EXISTS /etc/debian_version)
  set(ktr_functions vendor-completions)
endif()
get_filename_component(ktr_prefix "${CMAKE_INSTALL_PREFIX}/." ABSOLUTE)
get_filename_component(ktr_datadir "${ktr_datadir}" ABSOLUTE
  BASE_DIR "${ktr_prefix}")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/../client/completion/ktrctl.zsh"
  DESTINATION "${ktr_datadir}/zsh/${ktr_functions}" RENAME _ktrctl)
