add_executable(fermidet_fortran_bindings bindings.f90)
target_link_libraries(fermidet_fortran_bindings PRIVATE fermidet::fortran)
add_test(NAME fortran.bindings COMMAND fermidet_fortran_bindings)
if(NOT fermidet_fortran_takes_arrays)
  return()
endif()

add_executable(fermidet_fortran_tests typed.F90 main.f90)
target_include_directories(fermidet_fortran_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fermidet_fortran_tests PRIVATE fermidet::fortran)
add_test(NAME fortran.module COMMAND fermidet_fortran_tests)

# Each subject's folder is a program of its own.
add_library(fermidet_fortran_checks STATIC checks.f90)
target_link_libraries(fermidet_fortran_checks PUBLIC fermidet::fortran)
target_link_libraries(fermidet_fortran_tests PRIVATE fermidet_fortran_checks)
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.f90)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH subject)
  file(GLOB sources CONFIGURE_DEPENDS ${subject}/*.f90 ${subject}/*.F90)
  add_executable(fermidet_fortran_${subject} ${sources})
  target_link_libraries(fermidet_fortran_${subject} PRIVATE fermidet_fortran_checks)
  add_test(NAME fortran.${subject} COMMAND fermidet_fortran_${subject})
endforeach()

if(CMAKE_Fortran_COMPILER_ID STREQUAL "GNU")
  # One test passes an array of assumed size on purpose.
  target_compile_options(fermidet_fortran_checks PUBLIC -O0 -Wno-surprising)
  add_test(NAME fortran.matches_header
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_Fortran_COMPILER} -DTOP=${PROJECT_SOURCE_DIR}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/matches_header.cmake)
endif()
