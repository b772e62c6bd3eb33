title: Lattice ECP5-25F
family: ecp5
part: LFE5U-25F-6BG381C
clock: 100  # MHz, where the mapping gives none
luts: 24288
flip_flops: 24288
dsps: 28
dsp_bits: [18, 18]
block_rams: 56  # of 18 Kbit
ram_bytes: 114688  # 2 KiB in each, without parity
bus: 64  # more than the DRAM of a usual board moves in a cycle
