# Tensors of rank 3 and 4, with a bias and a ReLU.
name: batched
sizes: {B: 2, H: 3, M: 3, N: 5, K: 3}
inputs: {X: [B, H, M, K], W: [H, K, N], Bias: [N]}
outputs: {Y: [B, H, M, N]}
indices: {b: B, h: H, i: M, j: N}
recurrences: |
  Y[b,h,i,j] = max(X[b,h,i,:] @ W[h,:,j] + Bias[j], 0)
mapping: {format: fp32, space: [b], array: [2], tile: {M: 2, N: 2}}
