"""A LiteX system on chip around a kernel: a RISC-V core, its firmware and LiteDRAM."""
