# Installs the library with its CMake package and pkg-config file. All paths in them are relative, so the tree can move.
include(CMakePackageConfigHelpers)

function(fermidet_install_pkg_config name)
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/${name}.pc.in ${PROJECT_BINARY_DIR}/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(TARGETS fermidet EXPORT fermidet INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/fermidet)
fermidet_install_pkg_config(fermidet)

# The library's own dependencies are private, so the exported targets are the whole package.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fermidet)
install(EXPORT fermidet NAMESPACE fermidet:: FILE fermidetTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(fermidetConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/fermidetConfig.cmake ${PROJECT_BINARY_DIR}/fermidetConfigVersion.cmake
  DESTINATION ${package_folder})
