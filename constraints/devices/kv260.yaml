part: AMD Kria KV260 (XCK26)
luts: 117120
dsps: 1248
ram_bytes: 2686976  # 144 block RAMs of 4 KiB and 64 UltraRAMs of 32 KiB, without parity
