title: AMD Kria KV260
family: xilinx
part: xck26-sfvc784-2LV-c
clock: 200  # MHz, where the mapping gives none
luts: 117120
flip_flops: 234240
dsps: 1248
dsp_bits: [27, 18]
block_rams: 288  # of 18 Kbit
ultra_rams: 64
ram_bytes: 2686976  # 2 KiB a block RAM and 32 KiB an UltraRAM, without parity
bus: 128
ports: 4  # HP0 to HP3
memory: ddr4
board_part: xilinx.com:kv260_som:part0
