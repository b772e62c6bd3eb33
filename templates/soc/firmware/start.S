// The core starts here: it copies the variables' first values from the ROM, and enters main.
  .section .start, "ax"
  .global _start
_start:
  la sp, stack_top
  la a0, data_start
  la a1, data_in_rom
  la a2, data_end
  sub a2, a2, a0
  call memcpy
  j main
