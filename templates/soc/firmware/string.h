// All of the C library that the driver needs. A bare RISC-V compiler comes without one.
#pragma once

#include <stddef.h>

void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
