# The squared distance from each point to the nearest of some centroids, as in a step of k-means.
name: nearest_centroid
sizes: {P: 3000, C: 100, D: 96}
inputs: {X: [P, D], centres: [C, D]}
outputs: {distance: [P]}
indices: {i: P, j: C}
recurrences: |
  let apart = rowsum(centres[j,:] ** 2).T - 2 * (X[i,:] @ centres[j,:].T)
  distance[i] = rowsum(X[i,:] ** 2) + min(j, rowmin(apart))
