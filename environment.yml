# Everything that psytrans needs, with no root access. From the root of the repository:
#   conda env create --file environment.yml && conda activate psytrans
name: psytrans
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - gfortran
  - pocl-cpu
  - ocl-icd
  - pyopencl
  - islpy
  - numpy
  - rich
  - argcomplete
  - jinja2
  - platformdirs
  - make
  - cmake
  - ninja
  - pip:
      - .
