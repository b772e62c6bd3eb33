# Links one Verilated model into both simulators. Run it in Verilator's output folder.
# `bench` needs cocotb's main program as cocotb_main.cpp, and its libraries in $COCOTB_LIBS.
include Vtop.mk

VPATH += ../sim
OPT_FAST = -O1
OPT_SLOW = -O0
OPT_GLOBAL = -O1

.PHONY: simulators
simulators: harness bench

harness: $(VK_GLOBAL_OBJS) $(VK_OBJS) harness.o
	$(LINK) $(LDFLAGS) $^ $(LDLIBS) -o $@

bench: $(VK_GLOBAL_OBJS) $(VK_OBJS) cocotb_main.o
	$(LINK) $(LDFLAGS) $^ -L"$$COCOTB_LIBS" -Wl,-rpath,"$$COCOTB_LIBS" -lcocotbvpi_verilator $(LDLIBS) -o $@
