# D := alpha A B C + beta D. A B is read at l = 0 only, so it is computed once.
name: two_mm
sizes: {NI: 180, NJ: 190, NK: 210, NL: 220}
params: {alpha: 1.5, beta: 1.2}
inputs: {A: [NI, NK], B: [NK, NJ], C: [NJ, NL], D: [NI, NL]}
outputs: {D_out: [NI, NL]}
indices: {i: NI, j: NJ, k: NK, l: NL}
recurrences: |
  ab(i,j,k,l) = sum(k, A[i,k] @ B[k,j])
  D_out[i,l] = alpha * sum(j, ab(i,j,last,0) @ C[j,l]) + beta * D[i,l]
