format: 1
cases:
  - name: groups
    description: Real models have 2 to 4 value heads for each key head.
    op: gated_delta_rule
    tier: standard
    with: {initial_state: auto, final_state: auto}
    matrix:
      dtype: [fp32, bf16]
      batch:
        three_uneven: {q: [150, 2, 64], v: [150, 6, 64], cu_seqlens: [5]}
        four_uneven: {q: [150, 1, 128], v: [150, 4, 128], cu_seqlens: [5]}
        three_decoding: {q: [3, 2, 128], v: [3, 6, 128], cu_seqlens: [4], cu_seqlens.fill: {values: [0, 1, 2, 3]}}
