format: 1
defaults:
  with: {q: [2, 2, 9, 16], k: [2, 2, 23, 16], stats: auto, stats.layout: bhsd}
  matrix:
    op: [sdpa, sdpa_backward]
    dtype: [fp32, fp16, bf16]

cases:
  - name: scale
    matrix:
      given:
        attribute: {attn_scale_value: 0.6}
        port: {scale: 0.1}
        negative: {attn_scale_value: -0.4, causal_mask: true}
        with_a_mask: {attn_scale_value: 0.6, attn_mask: auto}

  - name: scores
    description: The keys end in a part of a tile, whose padding must not count as a score of 0.
    matrix:
      values:
        all_below_minus_100: {q.fill: {uniform: [5, 6]}, k.fill: {uniform: [-6, -5]}}
        all_above_100: {q.fill: {uniform: [5, 6]}, k.fill: {uniform: [5, 6]}}
        pass_fp16_before_scaling: {q.fill: {uniform: [64, 72]}, k.fill: {uniform: [64, 72]}, attn_scale_value: 0.001}
        peak_at_the_last_key: {q.fill: {uniform: [0.5, 1]}, k.fill: {at: [[-1, 60]]}}

  - name: long_sums
    description: More than 4,096 positive terms, where a 16-bit accumulator stalls.
    with: {v.fill: {uniform: [0.5, 1]}}
    matrix:
      op:
        forward_over_keys: {op: sdpa, q: [1, 1, 2, 8], k: [1, 1, 4103, 8], q.fill: {uniform: [-0.2, 0.2]}}
        backward_over_keys:
          op: sdpa_backward
          q: [1, 1, 2, 8]
          k: [1, 1, 4103, 8]
          q.fill: {uniform: [-0.2, 0.2]}
          k.fill: {uniform: [0.5, 1]}
          do.fill: {uniform: [0.5, 1]}
        backward_over_queries:
          op: sdpa_backward
          q: [1, 1, 4103, 8]
          k: [1, 1, 3, 8]
          q.fill: {uniform: [0.5, 1]}
          do.fill: {uniform: [0.5, 1]}

  - name: nan
    description: It spoils its own query, head or column, and no other.
    op: sdpa
    matrix:
      values:
        in_q: {q.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
        in_k: {k.fill: {at: [[0, nan], [-1, nan]]}}
        in_v: {v.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}

  - name: nan_gradient
    op: sdpa_backward
    with: {do.fill: {at: [[0, nan], [-1, nan]]}}
