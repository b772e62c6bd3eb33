# One channel of DDR4, whose reads and writes share a bus.
memory_latency: 120
memory_turnaround: 4
memory_banks: 16
memory_row_bytes: 8192
memory_row_miss: 8
memory_row_cycle: 14
memory_refresh: 105
memory_refresh_interval: 2340
