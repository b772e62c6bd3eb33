# The normalizer of a softmax over a vocabulary. Whole rows of D would leave no storage for reuse.
name: log_partition
sizes: {T: 64, V: 500, D: 4096}
inputs: {X: [T, D], W: [V, D]}
outputs: {Z: [T]}
indices: {t: T, v: V}
recurrences: |
  Z[t] = log(sum(v, rowsum(exp(X[t,:] @ W[v,:].T / sqrt(D)))))
