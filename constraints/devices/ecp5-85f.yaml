title: Lattice ECP5-85F
family: ecp5
part: LFE5U-85F-6BG381C
clock: 100  # MHz, where the mapping gives none
luts: 83640
flip_flops: 83640
dsps: 156
dsp_bits: [18, 18]
block_rams: 208  # of 18 Kbit
ram_bytes: 425984  # 2 KiB in each, without parity
bus: 64  # more than the DRAM of a usual board moves in a cycle
