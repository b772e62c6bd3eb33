title: Lattice ECP5-45F
family: ecp5
part: LFE5U-45F-6BG381C
clock: 100  # MHz, where the mapping gives none
luts: 43848
flip_flops: 43848
dsps: 72
dsp_bits: [18, 18]
block_rams: 108  # of 18 Kbit
ram_bytes: 221184  # 2 KiB in each, without parity
bus: 64  # more than the DRAM of a usual board moves in a cycle
