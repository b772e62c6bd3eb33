# The gradients of attention, from the gradient dO of its output and the O and L of flashattn_lse.
# The weights p are recomputed from L. delta is each row's mean of dO V^T under them, and ds the
# gradient of the scores.
name: flashattn_backward
sizes: {H: 2, Sq: 256, Skv: 256, D: 64, Dv: 64}
inputs:
  Q: [H, Sq, D]
  K: [H, Skv, D]
  V: [H, Skv, Dv]
  O: [H, Sq, Dv]
  L: [H, Sq]
  dO: [H, Sq, Dv]
outputs: {dQ: [H, Sq, D], dK: [H, Skv, D], dV: [H, Skv, Dv]}
indices: {h: H, i: Sq, j: Skv}
recurrences: |
  p(h,i,j) = exp2(Q[h,i,:] @ K[h,j,:].T * (log2e / sqrt(D)) - L[h,i].T * log2e)
  delta(h,i,0) = rowsum(dO[h,i,:] * O[h,i,:])
  delta(h,i,j) = delta(h,i,j-1)
  ds(h,i,j) = narrow(p(h,i,j) * (dO[h,i,:] @ V[h,j,:].T - delta(h,i,j)))
  dQ[h,i,:] = sum(j, ds(h,i,j) @ K[h,j,:]) * (1 / sqrt(D))
  dK[h,j,:] = sum(i, ds(h,i,j).T @ Q[h,i,:]) * (1 / sqrt(D))
  dV[h,j,:] = sum(i, p(h,i,j).T @ dO[h,i,:])
mapping:
  format: fp16
  formats: {L: fp32}
  space: [j]
  array: [2]
  tile: {Sq: 8, Skv: 8}
  multipliers: 32
