# Enables Fortran, or turns FERMIDET_FORTRAN from AUTO to OFF where no compiler can build the module, or where the
# enclosing project has no Fortran.
if(FERMIDET_FORTRAN STREQUAL "AUTO")
  if(PROJECT_IS_TOP_LEVEL)
    include(CheckLanguage)
    check_language(Fortran)
  endif()
  if(NOT CMAKE_Fortran_COMPILER)
    set(FERMIDET_FORTRAN OFF)
  endif()
endif()
if(NOT FERMIDET_FORTRAN)
  return()
endif()

enable_language(Fortran)
include(CheckSourceCompiles)
check_source_compiles(Fortran "
  subroutine probe(a)
    real :: a(..)
    select rank (a)
    rank (0); a = 0
    end select
  end subroutine
  program main
  end program" FERMIDET_HAVE_FORTRAN_2018 SRC_EXT f90)
if(NOT FERMIDET_HAVE_FORTRAN_2018)
  if(NOT FERMIDET_FORTRAN STREQUAL "AUTO")
    message(FATAL_ERROR "The Fortran module needs Fortran 2018's `select rank`, which ${CMAKE_Fortran_COMPILER} lacks")
  endif()
  set(FERMIDET_FORTRAN OFF)
endif()

add_compile_options("$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-Wextra>")
if(FERMIDET_WERROR)
  add_compile_options($<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Werror>)
endif()
