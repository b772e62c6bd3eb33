# Pearson's correlation of M variables over N samples. A deviation of at most 0.1 counts as 1.
name: correlation
sizes: {M: 240, N: 260}
inputs: {data: [N, M]}
outputs: {corr: [M, M]}
indices: {i: M, j: M, k: N}
domain: j <= i
recurrences: |
  mean(i,j,k) = sum(k, colsum(data[k,i])) / N
  deviation(i,j,k) = sqrt(sum(k, colsum((data[k,i] - mean(i,0,last)) ** 2)) / N)
  scale(i,j,k) = where(deviation(i,j,k) <= 0.1, 1, deviation(i,j,k))
  moment(i,j,k) = sum(k, (data[k,i] - mean(i,0,last)).T @ (data[k,j] - mean(j,0,last))) / N
  c(i,j,k) = where(rows(i) == cols(j), 1, moment(i,j,k) / (scale(i,0,last).T * scale(j,0,last)))
  corr[i,j] = c(i,j,last)
  corr[j,i] = c(i,j,last).T
