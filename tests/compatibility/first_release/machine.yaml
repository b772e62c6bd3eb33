link_latency: 3
link_bandwidth: 4
memory_latency: 100
memory_bandwidth: 32
memory_requests: 8
operator_cycles: {matmul: 9, add: 2}
