# Sliding-window attention: each query sees itself and the W - 1 keys before it.
# Tiles outside the window cost nothing. Until a row meets a key its maximum m is -inf,
# and z stands in as 0, so that the row's weights are 0 and not NaN.
name: flashattn_window
sizes: {H: 2, S: 64, D: 16}
params: {W: 20}
inputs: {Q: [H, S, D], K: [H, S, D], V: [H, S, D]}
outputs: {O: [H, S, D]}
indices: {h: H, i: S, j: S}
domain: j <= i and tile(S) * (i - j - 1) + 1 < W
recurrences: |
  t(h,i,j) = Q[h,i,:] @ K[h,j,:].T * (log2e / sqrt(D))
  s(h,i,j) = where(0 <= rows(i) - cols(j) < W, t(h,i,j), -inf)
  m(h,i,j) = ceil(rowmax(s(h,i,j)))  if j == 0 or tile(S) * (i - j) + 1 >= W
  m(h,i,j) = max(m(h,i,j-1), ceil(rowmax(s(h,i,j))))
  z(h,i,j) = where(m(h,i,j) == -inf, 0, m(h,i,j))
  p(h,i,j) = narrow(exp2(s(h,i,j) - z(h,i,j)))
  l(h,i,j) = rowsum(p(h,i,j))  if j == 0 or tile(S) * (i - j) + 1 >= W
  l(h,i,j) = ldexp(l(h,i,j-1), m(h,i,j-1) - z(h,i,j)) + rowsum(p(h,i,j))
  o(h,i,j) = p(h,i,j) @ V[h,j,:]  if j == 0 or tile(S) * (i - j) + 1 >= W
  o(h,i,j) = ldexp(o(h,i,j-1), m(h,i,j-1) - z(h,i,j)) + p(h,i,j) @ V[h,j,:]
  O[h,i,:] = o(h,i,i) / where(l(h,i,i) == 0, 1, l(h,i,i))
mapping:
  format: fp16
  space: [i]
  array: [4]
  tile: {S: 8}
