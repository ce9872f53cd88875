# Scalars that a library may take for an integer, or for a reason to skip a step.
format: 1
defaults:
  tier: standard
  with: {op: pointwise}

cases:
  - name: whole_numbers
    matrix:
      mode: [add, sub, mul, max_op]
      scalar:
        one_first: {in_0: [1, 1], in_0.fill: {constant: 1}, in_1: [4, 24]}
        one_second: {in_0: [4, 24], in_1: [1, 1], in_1.fill: {constant: 1}}
        zero_first: {in_0: [1, 1], in_0.fill: {constant: 0}, in_1: [4, 24]}
        minus_two_second: {in_0: [4, 24], in_1: [1, 1], in_1.fill: {constant: -2}}

  - name: blended_copy
    description: Without alpha and beta this is a plain copy, which needs no kernel.
    with: {mode: identity, in_0: [3, 5, 4, 4]}
    matrix:
      dtype: [fp32, fp16]
      blend: {scaled: {alpha: -0.5}, added: {beta: 1}, both: {alpha: 1.5, beta: -2}}
      out_0.layout: [nchw, nhwc]
