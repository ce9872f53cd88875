# Rows too long for registers, in a batch large enough that they start at every alignment.
format: 1
cases:
  - name: odd_rows
    tier: standard
    with: {x: [32, 50257]}
    matrix:
      op: [softmax, softmax_backward]
      dtype: [fp32, bf16]
      log: [false, true]
