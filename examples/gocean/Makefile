# make                                      build and run on one core
# make SCHEDULE=--openmp                    or --fuse, --opencl, "-s fuse_and_share.py"
# make FC="mpif90 -DWITH_MPI" RUN="mpirun -n 2"
SCHEDULE =
RUN =
FC = gfortran
FFLAGS = -O2 -fopenmp
BUILD = build

LIBRARY = library/metadata.f90 library/ranks.F90 library/fields.f90
KERNELS = $(wildcard kernels/*.f90)
OPENCL = $(findstring opencl,$(SCHEDULE))

run:
	psytrans -api gocean -d kernels -I library $(SCHEDULE) \
		-oalg $(BUILD)/alg.f90 -opsy $(BUILD)/psy.f90 shallow.f90
	$(if $(OPENCL),psytrans runtime -o $(BUILD)/runtime.f90)
	$(FC) $(FFLAGS) -J $(BUILD) -o $(BUILD)/shallow $(LIBRARY) $(KERNELS) \
		$(if $(OPENCL),$(BUILD)/runtime.f90) $(BUILD)/psy.f90 $(BUILD)/alg.f90 $(if $(OPENCL),-lOpenCL)
	$(RUN) $(BUILD)/shallow

.PHONY: run
