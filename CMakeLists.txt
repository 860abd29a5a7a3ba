cmake_minimum_required(VERSION 3.21)
project(otif LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS csrc/*.cpp csrc/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_include_directories(_core PRIVATE csrc)
if(MSVC)
  target_compile_options(_core PRIVATE /bigobj /MP)  # pybind11 needs the first, and leaves it to its extras.
else()
  target_compile_options(_core PRIVATE -Wall -Wextra)
endif()

install(TARGETS _core DESTINATION otif)
install(DIRECTORY engines DESTINATION otif)

include(csrc/cuda/kernels.cmake)
