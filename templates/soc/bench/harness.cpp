// Drives the clock of bench.sv until it finishes.
#include "Vtop.h"
#include "verilated.h"

int main(int argc, char** argv) {
  VerilatedContext context;
  context.commandArgs(argc, argv);
  Vtop bench{&context};
  for (bench.clock = 0; !context.gotFinish(); bench.clock = !bench.clock) bench.eval();
  bench.final();
}
