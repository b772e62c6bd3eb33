# Grouped-query attention: each G query heads share one head of K and V, and one read of it.
# The recurrences are those of flashattn.
name: gqa
sizes: {Hkv: 2, G: 4, H: Hkv * G, Sq: 128, Skv: 256, D: 64}
inputs: {Q: [H, Sq, D], K: [Hkv, Skv, D], V: [Hkv, Skv, D]}
outputs: {O: [H, Sq, D]}
indices: {h: H, i: Sq, j: Skv}
recurrences: |
  s(h,i,j) = Q[h,i,:] @ K[h // G,j,:].T * (log2e / sqrt(D))
  m(h,i,0) = ceil(rowmax(s(h,i,0)))
  m(h,i,j) = max(m(h,i,j-1), ceil(rowmax(s(h,i,j))))
  p(h,i,j) = narrow(exp2(s(h,i,j) - m(h,i,j)))
  l(h,i,0) = rowsum(p(h,i,0))
  l(h,i,j) = ldexp(l(h,i,j-1), m(h,i,j-1) - m(h,i,j)) + rowsum(p(h,i,j))
  o(h,i,0) = p(h,i,0) @ V[h // G,0,:]
  o(h,i,j) = ldexp(o(h,i,j-1), m(h,i,j-1) - m(h,i,j)) + p(h,i,j) @ V[h // G,j,:]
  O[h,i,:] = o(h,i,last) / l(h,i,last)
mapping:
  format: fp16
  array: [4]
  tile: {Sq: 8, Skv: 16}  # a PE holds G tiles of each, so they are shorter than flashattn's
  multipliers: 32
  style: queries
  styles:
    queries: {space: [i]}  # each PE interleaves the heads of a group
    heads: {space: [h]}  # a PE for each query head: suits few queries, as in decoding
