# One step of decoding: each sequence's one query a head attends to its keys in a paged cache.
# Token t of sequence b is row t % S of page pages[b, t // S]. G query heads share a head of K and V.
name: paged_decode
sizes:
  B: 4
  Hkv: 2
  G: 4
  H: Hkv * G
  D: 64
  P: 512  # pages in the cache
  S: 16  # tokens a page
  W: 128  # entries in a row of the page table
  L: lengths[b]
inputs:
  Q: [B, H, D]
  K: [P, Hkv, S, D]
  V: [P, Hkv, S, D]
  pages: [B, W]
  lengths: [B]
outputs: {O: [B, H, D]}
for_each: {b: B}
views: |
  queries[h < Hkv, g < G, d < D] = Q[b, h * G + g, d]
  keys[h < Hkv, t < L, d < D] = K[pages[b, t // S], h, t % S, d]
  values[h < Hkv, t < L, d < D] = V[pages[b, t // S], h, t % S, d]
  results[h < Hkv, g < G, d < D] = O[b, h * G + g, d]
indices: {h: Hkv, j: L}
recurrences: |
  s(h,j) = queries[h,:,:] @ keys[h,j,:].T * (log2e / sqrt(D))
  m(h,0) = ceil(rowmax(s(h,0)))
  m(h,j) = max(m(h,j-1), ceil(rowmax(s(h,j))))
  p(h,j) = narrow(exp2(s(h,j) - m(h,j)))
  l(h,0) = rowsum(p(h,0))
  l(h,j) = ldexp(l(h,j-1), m(h,j-1) - m(h,j)) + rowsum(p(h,j))
  o(h,0) = p(h,0) @ values[h,0,:]
  o(h,j) = ldexp(o(h,j-1), m(h,j-1) - m(h,j)) + p(h,j) @ values[h,j,:]
  results[h,:,:] = o(h,last) / l(h,last)
mapping:
  format: fp16
  space: [h]
  array: [2]
  tile: {L: 16}
  multipliers: 64
