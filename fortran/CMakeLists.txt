# Module files and symbol names belong to one compiler, so this library is static and promises no ABI.
add_library(fermidet_fortran STATIC fermidet_c.f90 fermidet_types.f90)
if(fermidet_fortran_takes_arrays)
  target_sources(fermidet_fortran PRIVATE fermidet.f90 fermidet_arguments.f90 fermidet_contexts.f90 fermidet_generics.F90
    fermidet_layouts.f90 fermidet_states.F90 message.c)
endif()
# A subject's folder has its bindings in NAME_c.f90. Its other files take arrays.
file(GLOB subjects CONFIGURE_DEPENDS */*.f90 */*.F90)
if(NOT fermidet_fortran_takes_arrays)
  list(FILTER subjects INCLUDE REGEX "_c\\.f90$")
endif()
target_sources(fermidet_fortran PRIVATE ${subjects})
add_library(fermidet::fortran ALIAS fermidet_fortran)

set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
set_target_properties(fermidet_fortran PROPERTIES EXPORT_NAME fortran Fortran_MODULE_DIRECTORY ${modules})
target_include_directories(fermidet_fortran PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}
  INTERFACE $<BUILD_INTERFACE:${modules}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/fermidet>)
target_link_libraries(fermidet_fortran PUBLIC fermidet)

install(TARGETS fermidet_fortran EXPORT fermidet)
install(DIRECTORY ${modules}/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fermidet)
fermidet_install_pkg_config(fermidet-fortran)
