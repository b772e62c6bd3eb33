title: A small part
family: xilinx
part: xc7a35tcpg236-1
clock: 100
luts: 20800
flip_flops: 41600
dsps: 90
block_rams: 100
ultra_rams: 0
ram_bytes: 204800
