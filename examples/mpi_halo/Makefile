# `make` runs the original on one rank, then the offloaded program on two.

FC := mpifort
FFLAGS ?= -O2 -ffp-contract=off
DEVICE_KIND ?= gpu
MPIRUN ?= mpirun --oversubscribe

.PHONY: run clean
.NOTPARALLEL:

run: original offloaded
	$(MPIRUN) -n 1 ./original
	PSYTRANS_OFFLOAD=always $(MPIRUN) -n 2 ./offloaded

original: diffusion.f90 main.f90
	$(FC) $(FFLAGS) $^ -o $@

offloaded: runtime.f90 diffusion_opencl.f90 main.f90
	$(FC) $(FFLAGS) $^ -lOpenCL -o $@

diffusion_opencl.f90: diffusion.f90
	psytrans --opencl --device-kind $(DEVICE_KIND) --reproducible -o $@ $<

runtime.f90:
	psytrans runtime -o $@

clean:
	rm -f original offloaded runtime.f90 diffusion_opencl.f90 *.mod
