# A product of complex matrices from three real ones, by Gauss's method.
name: complex_product
sizes: {M: 256, N: 256, K: 256}
inputs: {Ar: [M, K], Ai: [M, K], Br: [K, N], Bi: [K, N]}
outputs: {Cr: [M, N], Ci: [M, N]}
indices: {i: M, j: N, k: K}
recurrences: |
  both(i,j,k) = (Ar[i,k] + Ai[i,k]) @ Br[k,j]
  Cr[i,j] = sum(k, both(i,j,k) - Ai[i,k] @ (Br[k,j] + Bi[k,j]))
  Ci[i,j] = sum(k, both(i,j,k) + Ar[i,k] @ (Bi[k,j] - Br[k,j]))
