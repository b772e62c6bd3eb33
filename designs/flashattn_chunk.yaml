# Causal attention for the last Sq tokens of Skv, as when a chunk of a prompt follows cached keys.
# Query i sees the keys up to i + Skv - Sq, and a value has Dv elements. With more queries than keys
# the first see none and give zeros: their maximum m is -inf, and z stands in as 0.
name: flashattn_chunk
sizes: {H: 2, Sq: 256, Skv: 512, D: 64, Dv: 64}
inputs: {Q: [H, Sq, D], K: [H, Skv, D], V: [H, Skv, Dv]}
outputs: {O: [H, Sq, Dv]}
indices: {h: H, i: Sq, j: Skv}
domain: j == 0 or tile(Skv) * j < tile(Sq) * (i + 1) + Skv - Sq
recurrences: |
  let row_ends = last(j) or tile(Skv) * (j + 1) >= tile(Sq) * (i + 1) + Skv - Sq
  t(h,i,j) = Q[h,i,:] @ K[h,j,:].T * (log2e / sqrt(D))
  s(h,i,j) = where(cols(j) <= rows(i) + (Skv - Sq), t(h,i,j), -inf)
  m(h,i,0) = ceil(rowmax(s(h,i,0)))
  m(h,i,j) = max(m(h,i,j-1), ceil(rowmax(s(h,i,j))))
  z(h,i,j) = where(m(h,i,j) == -inf, 0, m(h,i,j))
  p(h,i,j) = narrow(exp2(s(h,i,j) - z(h,i,j)))
  l(h,i,0) = rowsum(p(h,i,0))
  l(h,i,j) = ldexp(l(h,i,j-1), m(h,i,j-1) - z(h,i,j)) + rowsum(p(h,i,j))
  o(h,i,0) = p(h,i,0) @ V[h,0,:]
  o(h,i,j) = ldexp(o(h,i,j-1), m(h,i,j-1) - z(h,i,j)) + p(h,i,j) @ V[h,j,:]
  O[h,i,:] = o(h,i,j) / where(l(h,i,j) == 0, 1, l(h,i,j))  if row_ends
mapping:
  format: fp16
  space: [i]
  array: [4]
  tile: {Sq: 8, Skv: 8}
  multipliers: 32
