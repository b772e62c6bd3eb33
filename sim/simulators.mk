# Links one Verilated model into both simulators. Run it in Verilator's output folder, where
#   fast_N.cpp       include the model's files that run in every cycle,
#   slow_N.cpp       include those that run once,
#   cocotb_main.cpp  is cocotb's main program, whose libraries are in $COCOTB_LIBS.
include Vtop.mk

VPATH += ../sim
OPT_FAST = -O1
OPT_GLOBAL = -O0
slow_%.o: OPT_FAST = -O0
cocotb_main.o: OPT_FAST = -O0

MODEL = $(patsubst %.cpp,%.o,$(wildcard fast_*.cpp) $(wildcard slow_*.cpp)) $(VK_GLOBAL_OBJS)

.PHONY: simulators
simulators: harness bench

harness: $(MODEL) harness.o
	$(LINK) $(LDFLAGS) $^ $(LDLIBS) -o $@

bench: $(MODEL) cocotb_main.o
	$(LINK) $(LDFLAGS) $^ -L"$$COCOTB_LIBS" -Wl,-rpath,"$$COCOTB_LIBS" -lcocotbvpi_verilator $(LDLIBS) -o $@
