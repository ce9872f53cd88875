format: 1
cases:
  - name: equal_parts
    description: >
      Every part of a split sum comes to about the same, so adding the parts in 16 bits rounds the same way each time.
      That is more than any one rounded step explains.
    op: batchnorm
    with: {x: [4, 2, 100, 100], x.fill: {uniform: [0.85, 1.25]}, mean: auto, inv_variance: auto}
    matrix: {dtype: [fp16, bf16]}
