# Deriche's smoothing filter: a causal and an anticausal recursion along each row, then along each column.
name: deriche
sizes: {W: 720, H: 480}
params: {alpha: 0.25}
inputs: {image: [W, H]}
outputs: {smooth: [W, H]}
indices: {i: W, j: H}
recurrences: |
  let decay = exp(-alpha)
  let a1 = (1 - decay) ** 2 / (1 + 2 * alpha * decay - exp(2 * alpha))
  let a2 = a1 * decay * (alpha - 1)
  let a3 = a1 * decay * (alpha + 1)
  let b1 = exp2(-alpha)
  let b2 = -decay ** 2
  let a4 = a1 * b2

  right(i,0) = a1 * image[i,0]
  right(i,1) = a1 * image[i,j] + a2 * image[i,j-1] + b1 * right(i,j-1)
  right(i,j) = a1 * image[i,j] + a2 * image[i,j-1] + b1 * right(i,j-1) + b2 * right(i,j-2)
  left(i,last) = 0
  left(i,last-1) = a3 * image[i,j+1]
  left(i,j) = a3 * image[i,j+1] + a4 * image[i,j+2] + b1 * left(i,j+1) + b2 * left(i,j+2)
  x(i,j) = right(i,j) + left(i,j)

  down(0,j) = a1 * x(i,j)
  down(1,j) = a1 * x(i,j) + a2 * x(i-1,j) + b1 * down(i-1,j)
  down(i,j) = a1 * x(i,j) + a2 * x(i-1,j) + b1 * down(i-1,j) + b2 * down(i-2,j)
  up(last,j) = 0
  up(last-1,j) = a3 * x(i+1,j)
  up(i,j) = a3 * x(i+1,j) + a4 * x(i+2,j) + b1 * up(i+1,j) + b2 * up(i+2,j)
  smooth[i,j] = down(i,j) + up(i,j)
