# Two layers of a perceptron.
name: chain
sizes: {M: 5, K: 3, H: 5, N: 5}
inputs: {A: [M, K], B: [K, H], C: [H, N]}
outputs: {D: [M, N]}
indices: {i: M, j: N, h: H, k: K}
recurrences: |
  t(i,j,h,0) = A[i,0] @ B[0,h]
  t(i,j,h,k) = t(i,j,h,k-1) + A[i,k] @ B[k,h]
  d(i,j,0,k) = max(t(i,0,0,last), 0) @ C[0,j]
  d(i,j,h,k) = d(i,j,h-1,k) + max(t(i,0,h,last), 0) @ C[h,j]
  D[i,j] = d(i,j,last,last)
mapping: {format: fp32, space: [i], array: [2], tile: {M: 2, K: 2, H: 2, N: 2}}
