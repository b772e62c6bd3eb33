# Names that Verilog and C++ reserve, and names that differ only in case.
name: keywords
sizes: {int: 5, reg: 7}
inputs: {input: [int, reg], Input: [reg]}
outputs: {output: [int]}
indices: {for: int, wire: reg}
params: {float: 1.5}
recurrences: |
  begin(for,0) = rowsum(input[for,0] * Input[0]) * float
  begin(for,wire) = begin(for,wire-1) + rowsum(input[for,wire] * Input[wire])
  Begin(for,wire) = -begin(for,wire)
  output[for] = Begin(for,last).T
mapping: {format: fp32, space: [for], array: [2], tile: {int: 2, reg: 2}}
