title: Radiona ULX3S with an ECP5-85F
platform: radiona_ulx3s
options: {device: LFE5U-85F, revision: 2.0}
clock: 50  # MHz
baud: 1000000
dram: {module: MT48LC16M16, bits: 16, clock_phase: 90}
reset: rst
held_high: [wifi_gpio0]  # or the ESP32 resets the FPGA
