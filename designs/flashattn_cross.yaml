# Attention with two lengths and two head sizes: a value has Dv elements, a query and a key D.
# The recurrences are those of flashattn.
name: flashattn_cross
sizes: {H: 2, Sq: 256, Skv: 512, D: 64, Dv: 128}
inputs: {Q: [H, Sq, D], K: [H, Skv, D], V: [H, Skv, Dv]}
outputs: {O: [H, Sq, Dv]}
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
mapping:
  format: fp16
  array: [4]
  tile: {Sq: 8, Skv: 16}
  multipliers: {s: 32, o: 64}  # in the ratio of D to Dv, so that both products take as long
  style: output-stationary
  styles:
    output-stationary: {space: [i]}
    weight-stationary: {space: [j]}
