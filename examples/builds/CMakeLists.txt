# cmake -S . -B build -DPsytrans_DIR="$(psytrans cmake)" && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(model Fortran)
find_package(Psytrans REQUIRED)

set(SCHEDULE openmp CACHE STRING "fuse, openmp or opencl")

add_executable(model src/main.f90 src/heat.f90 src/report.f90 src/stencils.f90)
psytrans_transform(model SCRIPT inline.py OPTIONS --${SCHEDULE})
