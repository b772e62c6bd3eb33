// Drives the clock of bench.sv until it finishes, and lends it memory.bin, updated in place.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#include "Vtop.h"
#include "Vtop__Dpi.h"
#include "verilated.h"

static std::string image;

int image_bytes() { return image.size(); }
char image_byte(int address) { return image[address]; }
void set_image_byte(int address, char value) { image[address] = value; }

int main(int argc, char** argv) {
  std::fstream file("memory.bin", std::ios::in | std::ios::out | std::ios::binary);
  image.assign(std::istreambuf_iterator<char>(file), {});
  VerilatedContext context;
  context.commandArgs(argc, argv);
  Vtop bench{&context};
  for (bench.clock = 0; !context.gotFinish(); bench.clock = !bench.clock) bench.eval();
  bench.final();
  if (file.seekp(0).write(image.data(), image.size()).flush()) return 0;
  std::perror("memory.bin");
  return 1;
}
