name: gated_mlp
sizes: {M: 8, N: 8, K: 8}
inputs:
  activations_in: [M, K]
  projection_weight_gate: [K, N]
  projection_weight_up: [K, N]
  projection_bias_gate: [N]
  projection_bias_up: [N]
  residual: [M, N]
  scale: [N]
  shift: [N]
outputs: {activations_out: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  let gate = sum(k, activations_in[i,k] @ projection_weight_gate[k,j]) + projection_bias_gate[j]
  let up = sum(k, activations_in[i,k] @ projection_weight_up[k,j]) + projection_bias_up[j]
  activations_out[i,j] = max(gate, 0) * up * scale[j] + shift[j] + residual[i,j]
mapping: {space: [i, j], array: [2, 2], tile: {M: 2, N: 2, K: 2}, format: fp16}
