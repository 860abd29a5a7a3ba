# The CUDA kernels, compiled where there is an nvcc. Without them, PyTorch moves the pixels.

find_program(OTIF_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT OTIF_NVCC)
  message(STATUS "No nvcc: building without the CUDA kernels")
  return()
endif()

execute_process(COMMAND ${OTIF_NVCC} --list-gpu-code OUTPUT_VARIABLE known_targets ERROR_QUIET)
set(nvcc_flags --fatbin -O3)
foreach(target 75 80 86 89 90 100 120)
  if(known_targets MATCHES "sm_${target}[\r\n]")
    list(APPEND nvcc_flags -gencode arch=compute_${target},code=sm_${target})
  endif()
endforeach()
# The driver compiles this for any other GPU.
list(APPEND nvcc_flags -gencode arch=compute_75,code=compute_75)

# Compiled while configuring, since an nvcc that rejects the host's compiler must not fail the install.
set(kernel_source ${CMAKE_CURRENT_LIST_DIR}/pixels.cu)
set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/pixels.fatbin)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_source})
if(${kernel_source} IS_NEWER_THAN ${fatbin})
  execute_process(COMMAND ${OTIF_NVCC} ${nvcc_flags} ${kernel_source} -o ${fatbin}
                  RESULT_VARIABLE nvcc_failed ERROR_VARIABLE nvcc_errors)
  if(nvcc_failed)
    message(WARNING "nvcc failed, so building without the CUDA kernels:\n${nvcc_errors}")
    return()
  endif()
endif()
install(FILES ${fatbin} DESTINATION otif)
