// Drives the clock of bench.sv until it finishes, and lends it memory.bin, updated in place.
// The UART reads to_soc.bin and writes from_soc.bin. These may be pipes.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

#include "Vtop.h"
#include "Vtop__Dpi.h"
#include "verilated.h"

static std::string image;
static const int to_soc = open("to_soc.bin", O_RDONLY | O_NONBLOCK);
static const int from_soc = open("from_soc.bin", O_WRONLY | O_CREAT, 0600);

int byte_to_soc() {
  unsigned char value;
  return read(to_soc, &value, 1) == 1 ? value : -1;
}

void byte_from_soc(char value) {
  if (write(from_soc, &value, 1) == 1) return;
  std::perror("from_soc.bin");
  std::exit(1);
}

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
