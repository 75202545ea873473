find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

file(GLOB drivers CONFIGURE_DEPENDS */*.c)
file(GLOB subject_kernels CONFIGURE_DEPENDS */kernels.c)
list(REMOVE_ITEM drivers ${subject_kernels} "")
target_sources(fermidet PRIVATE backend.c ${drivers})
target_link_libraries(fermidet PRIVATE OpenMP::OpenMP_C Threads::Threads m)

# Compiles the kernels for one instruction set, once for each scalar type. Further arguments are compiler flags.
function(fermidet_add_instruction_set name vector_bytes registers)
  foreach(type FLOAT32 FLOAT64 COMPLEX64 COMPLEX128)
    string(TOLOWER fdet_cpu_${name}_${type} table)
    add_library(${table} OBJECT kernels.c ${subject_kernels})
    target_include_directories(${table} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_compile_definitions(${table} PRIVATE KERNELS_${type} KERNEL_TABLE=${table} VECTOR_BYTES=${vector_bytes}
                                                VECTOR_REGISTERS=${registers})
    # The kernels are vectorised and unrolled by hand. The compiler's attempts would only lengthen the build, and those
    # of gcc 12 drop the rounding of a pair of doubles to single precision.
    target_compile_options(${table} PRIVATE ${ARGN} -fno-math-errno -ffp-contract=off $<$<CONFIG:Release>:-O2>
                                            -fno-tree-vectorize -fno-tree-slp-vectorize)
    target_sources(fermidet PRIVATE $<TARGET_OBJECTS:${table}>)
  endforeach()
endfunction()

# Ask the compiler, as runtime/device.c does: CMAKE_SYSTEM_PROCESSOR has many spellings, and may name the host.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" FERMIDET_X86_64)
check_symbol_exists(__aarch64__ "" FERMIDET_AARCH64)

fermidet_add_instruction_set(baseline 16 16)
if(FERMIDET_X86_64)
  fermidet_add_instruction_set(avx2 32 16 -DKERNELS_AVX2 -mavx2 -mfma)
  fermidet_add_instruction_set(avx512 64 32 -DKERNELS_AVX512 -mavx512f -mavx512dq -mavx512vl -mfma)
elseif(FERMIDET_AARCH64)
  fermidet_add_instruction_set(neon 16 32 -DKERNELS_NEON)
endif()
