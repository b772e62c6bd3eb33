# Links one Verilated model into both simulators. Run it in Verilator's output folder, where
#   fast_N.cpp       include the model's files that run in every cycle,
#   slow_N.cpp       include those that run once,
#   cocotb_main.cpp  is cocotb's main program, whose libraries are in $COCOTB_LIBS.
include Vtop.mk

VPATH += ../sim
OPT_FAST = -O1
OPT_GLOBAL = -O0
LEVEL_fast = $(OPT_FAST)
LEVEL_slow = -O0

FAST = $(patsubst %.cpp,%.o,$(wildcard fast_*.cpp))
SLOW = $(patsubst %.cpp,%.o,$(wildcard slow_*.cpp))
MODEL = $(FAST) $(SLOW) $(VK_GLOBAL_OBJS)

.PHONY: simulators
simulators: harness bench

# Verilator's header is half the work for a small design. It is the same for all of them, so a
# precompiled one that is already here is kept.
fast.h slow.h:
	echo '#include "verilated.h"' > $@

fast.h.gch slow.h.gch: %.h.gch: | %.h
	$(CXX) $(LEVEL_$*) $(CXXFLAGS) $(CPPFLAGS) -x c++-header $*.h -o $@

$(FAST) harness.o: %.o: %.cpp | fast.h fast.h.gch
	$(CXX) $(LEVEL_fast) $(CXXFLAGS) $(CPPFLAGS) -include fast.h -c $< -o $@

$(SLOW) cocotb_main.o: %.o: %.cpp | slow.h slow.h.gch
	$(CXX) $(LEVEL_slow) $(CXXFLAGS) $(CPPFLAGS) -include slow.h -c $< -o $@

harness: $(MODEL) harness.o
	$(LINK) $(LDFLAGS) $^ $(LDLIBS) -o $@

bench: $(MODEL) cocotb_main.o
	$(LINK) $(LDFLAGS) $^ -L"$$COCOTB_LIBS" -Wl,-rpath,"$$COCOTB_LIBS" -lcocotbvpi_verilator $(LDLIBS) -o $@
