title: Lattice ECP5-12F
family: ecp5
part: LFE5U-12F-6BG381C
clock: 100  # MHz, where the mapping gives none
luts: 12144
flip_flops: 12144
dsps: 28
dsp_bits: [18, 18]
block_rams: 32  # of 18 Kbit
ram_bytes: 65536  # 2 KiB in each, without parity
bus: 64  # more than the DRAM of a usual board moves in a cycle
