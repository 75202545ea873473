# Defines fermidet::fermidet and, as the component `fortran` where it was built, fermidet::fortran.
include(${CMAKE_CURRENT_LIST_DIR}/fermidetTargets.cmake)

foreach(component IN LISTS fermidet_FIND_COMPONENTS)
  if(TARGET fermidet::${component})
    set(fermidet_${component}_FOUND TRUE)
  elseif(fermidet_FIND_REQUIRED_${component})
    set(fermidet_FOUND FALSE)
    set(fermidet_NOT_FOUND_MESSAGE "this installation of fermidet has no component `${component}`")
  endif()
endforeach()
