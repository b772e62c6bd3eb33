// Frames on the UART: a content and its CRC-32, delimited as in SLIP (RFC 1055).
#pragma once

#include <stddef.h>

enum { kCrcBytes = 4 };

// Waits for an intact frame, and gives the bytes of its content. `room` must hold the CRC too.
size_t receive_frame(void *content, size_t room);

void send_frame(const void *content, size_t bytes);
