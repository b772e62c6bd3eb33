# Attention that also returns L, the natural log-sum-exp of each query's scores Q K^T / sqrt(D).
# With L, results for separate ranges of keys can be merged, and the softmax can be recomputed.
name: flashattn_lse
sizes: {H: 2, Sq: 512, Skv: 512, D: 64}
inputs: {Q: [H, Sq, D], K: [H, Skv, D], V: [H, Skv, D]}
outputs: {O: [H, Sq, D], L: [H, Sq]}
indices: {h: H, i: Sq, j: Skv}
recurrences: |
  s(h,i,j) = Q[h,i,:] @ K[h,j,:].T * (log2e / sqrt(D))
  m(h,i,0) = ceil(rowmax(s(h,i,0)))
  m(h,i,j) = max(m(h,i,j-1), ceil(rowmax(s(h,i,j))))
  p(h,i,j) = narrow(exp2(s(h,i,j) - m(h,i,j)))
  l(h,i,0) = rowsum(p(h,i,0))
  l(h,i,j) = ldexp(l(h,i,j-1), m(h,i,j-1) - m(h,i,j)) + rowsum(p(h,i,j))
  o(h,i,0) = p(h,i,0) @ V[h,0,:]
  o(h,i,j) = ldexp(o(h,i,j-1), m(h,i,j-1) - m(h,i,j)) + p(h,i,j) @ V[h,j,:]
  O[h,i,:] = o(h,i,last) / l(h,i,last)
  L[h,i] = (m(h,i,last) + log2(l(h,i,last))) * (1 / log2e)
mapping:
  format: fp16
  array: [4]
  tile: {Sq: 8, Skv: 32}
  style: output-stationary
  styles:
    output-stationary: {space: [i]}  # Q and o stay, K and V stream
    weight-stationary: {space: [j]}  # K and V stay, Q and m, l, o stream
