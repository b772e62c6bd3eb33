# The gradient of a layer's weights, through its ReLU: a long sum into a small result.
name: weight_gradient
sizes: {B: 2000, I: 120, O: 84}
inputs: {X: [B, I], Z: [B, O], dY: [B, O]}
outputs: {dW: [I, O]}
indices: {i: I, o: O, b: B}
recurrences: |
  dW[i,o] = sum(b, X[b,i].T @ where(Z[b,o] > 0, dY[b,o], 0))
