# For each stated report, a case that catches it. These show that it can be stated, and count in no score.
format: 1
cases:
  - name: pytorch_196678
    op: sdpa_backward
    with: {dtype: bf16, q: [1, 1, 64, 64], attn_mask: auto, attn_mask.fill: {constant: 0},
           q.fill: {uniform: [3.5, 4]}, k.fill: {uniform: [-4, -3.5]}}
