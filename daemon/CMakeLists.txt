ktr_layer(ktr_daemon . ktr_flow PkgConfig::INIH)

add_executable(ktrd main.c)
target_link_libraries(ktrd PRIVATE ktr_daemon)
install(TARGETS ktrd RUNTIME DESTINATION "${CMAKE_INSTALL_SBINDIR}")
if(ktr_system STREQUAL freebsd)
  install(SCRIPT "${PROJECT_SOURCE_DIR}/cmake/InstallService.cmake")
endif()
