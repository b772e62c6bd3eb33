part: Lattice ECP5 LFE5U-85F
luts: 83640
dsps: 156  # multipliers of 18 x 18 bits
ram_bytes: 425984  # 208 block RAMs of 2 KiB, without parity
luts_a_lut6: 1.5  # Yosys, on a dot-product unit
