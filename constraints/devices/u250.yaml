title: AMD Alveo U250
family: xilinx
part: xcu250-figd2104-2L-e
clock: 300  # MHz, where the mapping gives none
luts: 1728000
flip_flops: 3456000
dsps: 12288
dsp_bits: [27, 18]
block_rams: 5376  # of 18 Kbit
ultra_rams: 1280
ram_bytes: 52953088  # 2 KiB a block RAM and 32 KiB an UltraRAM, without parity
usable: 0.7  # the platform's shell takes some too
bus: 512
ports: 4  # a DDR bank each
memory: far
platform: xilinx_u250_gen3x16_xdma_4_1_202210_1
banks:  # SLR2 comes first: it is in the middle, and most of the shell is in SLR1
  DDR[2]: SLR2
  DDR[1]: SLR1
  DDR[3]: SLR3
  DDR[0]: SLR0
