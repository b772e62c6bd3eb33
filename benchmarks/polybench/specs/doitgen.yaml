# Each matrix A[r] is multiplied by C4.
name: doitgen
sizes: {NR: 50, NQ: 40, NP: 60}
inputs: {A: [NR, NQ, NP], C4: [NP, NP]}
outputs: {A_out: [NR, NQ, NP]}
indices: {r: NR, q: NQ, p: NP, s: NP}
recurrences: |
  A_out[r,q,p] = sum(s, A[r,q,s] @ C4[s,p])
