# The GPU plug-ins. Every port builds the same schedules (C) and kernels (C++), and adds a few files of its own.
set(FERMIDET_GPU_TYPES "float32;float64;complex64;complex128" CACHE STRING "The scalar types that the plug-ins have")
option(FERMIDET_EMULATED "Build the test plug-in that runs the GPU kernels on the CPU" OFF)

set(type_bits 0)
foreach(type IN LISTS FERMIDET_GPU_TYPES)
  set(known none float32 float64 complex64 complex128)
  list(FIND known ${type} number)
  if(number LESS 1)
    message(FATAL_ERROR "FERMIDET_GPU_TYPES: unknown type ${type}")
  endif()
  math(EXPR type_bits "${type_bits} | (1 << ${number})")
endforeach()

file(GLOB gpu_schedules CONFIGURE_DEPENDS *.c)
file(GLOB gpu_kernels CONFIGURE_DEPENDS kernels/*.cpp)

# Adds libfermidet-NAME.so, whose port is the calling folder.
function(fermidet_add_plugin name)
  add_library(fermidet-${name} MODULE ${gpu_kernels} ${gpu_schedules} ${ARGN})
  target_include_directories(fermidet-${name} PRIVATE . ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(fermidet-${name} PRIVATE FDET_GPU_TYPES=${type_bits})
  set_target_properties(fermidet-${name} PROPERTIES CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON CXX_VISIBILITY_PRESET hidden)
  target_link_options(fermidet-${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
endfunction()

if(FERMIDET_CUDA)
  add_subdirectory(port/cuda)
endif()
if(FERMIDET_EMULATED)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/emulated emulated)
endif()
