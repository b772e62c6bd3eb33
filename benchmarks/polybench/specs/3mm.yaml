# G = (A B) (C D). Each factor is read at one value of the indices that it lacks, so it is computed once.
name: three_mm
sizes: {NI: 180, NJ: 190, NK: 200, NL: 210, NM: 220}
inputs: {A: [NI, NK], B: [NK, NJ], C: [NJ, NM], D: [NM, NL]}
outputs: {G: [NI, NL]}
indices: {i: NI, j: NJ, k: NK, l: NL, m: NM}
recurrences: |
  ab(i,j,k,l,m) = sum(k, A[i,k] @ B[k,j])
  cd(i,j,k,l,m) = sum(m, C[j,m] @ D[m,l])
  G[i,l] = sum(j, ab(i,j,last,0,0) @ cd(0,j,0,l,last))
