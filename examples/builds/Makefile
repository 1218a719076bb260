# `make` builds build/model with OpenMP, and `make SCHEDULE=opencl` with OpenCL.

FC := gfortran
FFLAGS ?= -O2
SCHEDULE ?= openmp
BUILD ?= build

OBJECTS := $(patsubst src/%.f90,$(BUILD)/%.o,$(wildcard src/*.f90))
ifeq ($(SCHEDULE),opencl)
  RUNTIME := $(BUILD)/runtime.o
  LDLIBS += -lOpenCL
else ifeq ($(SCHEDULE),openmp)
  override FFLAGS += -fopenmp
endif

# Everything is made again if one of these changes, or psytrans does.
SETTINGS := $(strip $(FC) $(FFLAGS) $(LDFLAGS) $(SCHEDULE) $(PSYTRANS_CONFIG))
ifneq ($(file <$(BUILD)/settings),$(SETTINGS))
  $(shell mkdir -p $(BUILD))
  $(file >$(BUILD)/settings,$(SETTINGS))
endif
TOOLS := Makefile $(BUILD)/settings $(shell command -v psytrans)

$(BUILD)/model: $(OBJECTS) $(RUNTIME)
	$(FC) $(FFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# psytrans leaves an unchanged output's time alone, so without `touch` this would run every time.
$(BUILD)/%.f90: src/%.f90 $(TOOLS)
	psytrans -s inline.py --$(SCHEDULE) -I src --line-markers --depfile $@.d -o $@ $<
	@touch $@

$(BUILD)/runtime.f90: $(TOOLS)
	psytrans runtime -o $@
	@touch $@

$(BUILD)/%.o: $(BUILD)/%.f90
	$(FC) $(FFLAGS) -I src -J $(BUILD) -c $< -o $@

# The order that USE statements call for.
$(OBJECTS): $(RUNTIME)
$(BUILD)/heat.o: $(BUILD)/stencils.o
$(BUILD)/main.o: $(BUILD)/heat.o $(BUILD)/report.o

.PRECIOUS: $(BUILD)/%.f90
-include $(wildcard $(BUILD)/*.f90.d)
