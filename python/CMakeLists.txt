# The extension module, and what goes into the wheel: the install component "python". pyproject.toml drives this.
enable_language(CXX)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS binding/*.cpp)
file(GLOB_RECURSE xla_sources CONFIGURE_DEPENDS binding/xla*.cpp)
list(REMOVE_ITEM sources ${xla_sources})
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE fermidet)
target_compile_options(nanobind-static PRIVATE -w)
target_compile_options(_native PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(_native PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
fermidet_search_first(_native lib)

execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(jaxlib.__path__[0])"
  OUTPUT_VARIABLE jaxlib_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(jaxlib_folder)
  target_sources(_native PRIVATE ${xla_sources})
  target_include_directories(_native SYSTEM PRIVATE ${jaxlib_folder}/include)
  target_compile_definitions(_native PRIVATE FERMIDET_XLA)
else()
  message(WARNING "jaxlib, which has the headers of XLA's FFI, is not installed: fermidet.jax will not import")
endif()

# A wheel cannot hold the links of a versioned library.
set_property(TARGET fermidet PROPERTY VERSION)
set_property(TARGET fermidet PROPERTY SOVERSION)
install(TARGETS _native LIBRARY DESTINATION fermidet COMPONENT python)
foreach(target fermidet fermidet-cuda fermidet-hip fermidet-sycl)
  if(TARGET ${target})
    install(TARGETS ${target} LIBRARY DESTINATION fermidet/lib COMPONENT python)
  endif()
endforeach()

# NVIDIA's wheels, which PyTorch and JAX install, come before the toolkit, so that a process holds one copy of cuBLAS.
if(TARGET fermidet-cuda)
  set(nvidia ${fermidet_own_folder}/../../nvidia)
  set_property(TARGET fermidet-cuda PROPERTY INSTALL_RPATH
    ${nvidia}/cu${CUDAToolkit_VERSION_MAJOR}/lib ${nvidia}/cublas/lib ${nvidia}/cusolver/lib ${CUDAToolkit_LIBRARY_DIR})
endif()
