part: AMD Alveo U250 (XCU250)
luts: 1728000
dsps: 12288
ram_bytes: 52953088  # 2,688 block RAMs of 4 KiB and 1,280 UltraRAMs of 32 KiB, without parity
usable: 0.7  # the platform's shell takes some too
