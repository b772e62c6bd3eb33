# A card's memory behind an interconnect. Loaders are sized for it.
memory_latency: 256
memory_requests: 16
