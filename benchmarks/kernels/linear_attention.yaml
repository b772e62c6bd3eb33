# Q (K^T V): one product sums over a whole sequence, and then a second pass applies the sum.
name: linear_attention
sizes: {H: 8, S: 1024, D: 64}
inputs: {Q: [H, S, D], K: [H, S, D], V: [H, S, D]}
outputs: {O: [H, S, D]}
indices: {h: H, i: S}
recurrences: |
  s(h,0) = K[h,0,:].T @ V[h,0,:]
  s(h,i) = s(h,i-1) + K[h,i,:].T @ V[h,i,:]
  O[h,i,:] = Q[h,i,:] @ s(h,last)
