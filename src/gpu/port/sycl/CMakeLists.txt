set(FERMIDET_SYCL_WIDTH 16 CACHE STRING "The lanes in a sub-group of the SYCL plug-in: 16, 32 or 64")
set(FERMIDET_ONEMKL AUTO CACHE STRING "Use oneMKL in the SYCL plug-in: ON, OFF, or AUTO for wherever it is found")
option(FERMIDET_SYCL_CPU "Build the SYCL plug-in for the CPU device in place of GPUs, to test it" OFF)
if(NOT FERMIDET_SYCL_WIDTH MATCHES "^(16|32|64)$")
  message(FATAL_ERROR "FERMIDET_SYCL_WIDTH is ${FERMIDET_SYCL_WIDTH}, and must be 16, 32 or 64")
endif()

enable_language(CXX)
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-fsycl FERMIDET_COMPILER_HAS_SYCL)
if(NOT FERMIDET_COMPILER_HAS_SYCL)
  message(FATAL_ERROR "FERMIDET_SYCL: ${CMAKE_CXX_COMPILER} does not take -fsycl. In a new build folder, set "
                      "CMAKE_CXX_COMPILER to icpx.")
endif()

fermidet_add_plugin(sycl runtime.cpp)
target_compile_definitions(fermidet-sycl PRIVATE FDET_SYCL_WIDTH=${FERMIDET_SYCL_WIDTH})
# icpx relaxes floating-point arithmetic unless told not to, and assumes fewer than 2^31 threads in a launch.
set(options -fsycl -fp-model=precise -fno-sycl-id-queries-fit-in-int -fno-strict-aliasing
    -Wno-bitwise-instead-of-logical -Wno-shadow -Wno-unused)
if(FERMIDET_SYCL_CPU)
  target_compile_definitions(fermidet-sycl PRIVATE FDET_SYCL_CPU)
  # With fused multiply-adds, the CPU driver of oneAPI 2025.3 gets a complex quotient wrong whose divisor was prepared
  # before a barrier. It is right with the driver's optimiser off.
  list(APPEND options -ffp-contract=off -Wno-overriding-option -O1)
endif()
target_compile_options(fermidet-sycl PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${options}>")
# The driver then compiles a kernel at its first launch, and not all of them at once.
target_link_options(fermidet-sycl PRIVATE -fsycl -fsycl-device-code-split=per_kernel)
# SYCL's header takes longer to compile than most kernels, so the kernels share one reading of it.
set_source_files_properties(${gpu_kernels} PROPERTIES UNITY_GROUP kernels)
set_target_properties(fermidet-sycl PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP INSTALL_RPATH_USE_LINK_PATH ON)

if(FERMIDET_ONEMKL)
  find_path(ONEMKL_INCLUDE oneapi/mkl/lapack.hpp HINTS ENV MKLROOT PATH_SUFFIXES include)
  set(onemkl_libraries)
  foreach(part sycl_blas sycl_lapack intel_lp64 sequential core)
    find_library(ONEMKL_${part} mkl_${part} HINTS ENV MKLROOT PATH_SUFFIXES lib)
    list(APPEND onemkl_libraries ${ONEMKL_${part}})
  endforeach()
endif()
if(FERMIDET_ONEMKL AND ONEMKL_INCLUDE AND NOT onemkl_libraries MATCHES NOTFOUND)
  target_sources(fermidet-sycl PRIVATE onemkl.cpp)
  target_compile_definitions(fermidet-sycl PRIVATE FDET_ONEMKL)
  target_include_directories(fermidet-sycl SYSTEM PRIVATE ${ONEMKL_INCLUDE})
  target_link_libraries(fermidet-sycl PRIVATE -Wl,--no-as-needed ${onemkl_libraries})
elseif(FERMIDET_ONEMKL AND NOT FERMIDET_ONEMKL STREQUAL "AUTO")
  message(FATAL_ERROR "FERMIDET_ONEMKL: oneMKL for SYCL was not found. Set MKLROOT to its folder.")
else()
  message(STATUS "The SYCL plug-in is built without oneMKL")
  target_sources(fermidet-sycl PRIVATE ../common/no_libraries.cpp)
endif()

install(TARGETS fermidet-sycl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
