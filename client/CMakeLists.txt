ktr_layer(ktr_client . ktr_flow)

add_executable(ktrctl main.c)
target_link_libraries(ktrctl PRIVATE ktr_client)
install(TARGETS ktrctl RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
