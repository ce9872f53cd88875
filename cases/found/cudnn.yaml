# Problems on which cuDNN has been seen to go wrong, kept small. docs/findings.md describes each.
format: 1
cases:
  - name: bf16_partial_sums
    description: Split sums of a weight gradient are rounded to bf16, by an engine that declares no such thing.
    op: conv_wgrad
    with: {x: [8, 32, 28, 28], w: [32, 32, 3, 3], padding: 1, layout: nhwc}
    matrix: {dtype: [bf16, fp16]}
