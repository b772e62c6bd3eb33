# The sample covariance of M variables over N samples.
name: covariance
sizes: {M: 240, N: 260}
inputs: {data: [N, M]}
outputs: {cov: [M, M]}
indices: {i: M, j: M, k: N}
domain: j <= i
recurrences: |
  mean(i,j,k) = sum(k, colsum(data[k,i])) / N
  c(i,j,k) = sum(k, (data[k,i] - mean(i,0,last)).T @ (data[k,j] - mean(j,0,last))) / (N - 1)
  cov[i,j] = c(i,j,last)
  cov[j,i] = c(i,j,last).T
