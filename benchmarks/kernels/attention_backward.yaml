# The gradients of attention: five products at each point.
name: attention_backward
sizes: {H: 2, Sq: 256, Skv: 256, D: 64}
inputs: {Q: [H, Sq, D], K: [H, Skv, D], V: [H, Skv, D], O: [H, Sq, D], dO: [H, Sq, D], L: [H, Sq, 1]}
outputs: {dQ: [H, Sq, D], dK: [H, Skv, D], dV: [H, Skv, D]}
indices: {h: H, i: Sq, j: Skv}
recurrences: |
  p(h,i,j) = exp(Q[h,i,:] @ K[h,j,:].T / sqrt(D) - L[h,i,:])
  ds(h,i,j) = p(h,i,j) * (dO[h,i,:] @ V[h,j,:].T - rowsum(dO[h,i,:] * O[h,i,:])) / sqrt(D)
  dV[h,j,:] = sum(i, p(h,i,j).T @ dO[h,i,:])
  dK[h,j,:] = sum(i, ds(h,i,j).T @ Q[h,i,:])
  dQ[h,i,:] = sum(j, ds(h,i,j) @ K[h,j,:])
mapping: {formats: {L: fp32}}
