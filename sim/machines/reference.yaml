# The default memory, for which loaders are sized. Other files take from it the keys that they lack.
memory_latency: 64
memory_bandwidth: 64
memory_requests: 32
