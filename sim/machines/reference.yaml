# The default memory. Other files take from it the keys that they lack.
memory_latency: 64
memory_bandwidth: 64
memory_requests: 32
