# A card's memory behind an interconnect.
memory_latency: 256
memory_requests: 16
