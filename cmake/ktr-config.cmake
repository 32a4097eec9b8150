# find_package(ktr) gives ktr::ktr, which is shared, and ktr::ktr_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/ktr-targets.cmake")
