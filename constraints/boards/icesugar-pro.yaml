title: Muse Lab iCESugar-Pro
platform: muselab_icesugar_pro
dram: {module: IS42S16160, bits: 16, clock_phase: 180}
reset_n: cpu_reset_n
