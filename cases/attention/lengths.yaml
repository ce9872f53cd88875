# What lies past a sequence's end is NaN, unless the tensor has a fill.
format: 1
defaults:
  with: {layout: bshd, stats: auto, stats.layout: bhsd}
  matrix:
    op: [sdpa, sdpa_backward]
    dtype: [fp32, fp16, bf16]

cases:
  - name: padded
    description: Sequences that end before, at and after a tile's end.
    tier: standard
    with:
      q: [4, 4, 70, 32]
      k: [4, 2, 130, 32]
      seq_len_q.fill: {values: [70, 1, 33, 64]}
      seq_len_kv.fill: {values: [130, 17, 65, 64]}
    matrix:
      form:
        nan_past_the_end: {}
        finite_past_the_end: &finite {q.fill: {uniform: [-2, 2]}, k.fill: {uniform: [-2, 2]}, v.fill: {uniform: [-1, 1]}}
        causal: {<<: *finite, causal_mask: true, layout: bhsd}
        window_bottom_right: {<<: *finite, causal_mask_bottom_right: true, left_bound: 20}

  - name: padded_with_mask
    with:
      <<: *finite
      q: [2, 2, 16, 16]
      k: [2, 2, 64, 16]
      attn_mask: [1, 2, 16, 64]
      seq_len_q.fill: {values: [16, 5]}
      seq_len_kv.fill: {values: [23, 64]}

  - name: padded_mask_gradient
    op: sdpa_backward
    with:
      <<: *finite
      q: [2, 2, 16, 16]
      k: [2, 2, 64, 16]
      attn_mask: [1, 2, 16, 64]
      dbias: auto
      seq_len_q.fill: {values: [16, 5]}
      seq_len_kv.fill: {values: [23, 64]}

  - name: padded_empty
    description: Keys without queries get a gradient of 0, and queries without keys a result of 0 or NaN.
    with: {<<: *finite, q: [4, 2, 20, 32], k: [4, 2, 40, 32]}
    matrix:
      without:
        queries: {seq_len_q.fill: {values: [0, 20, 0, 7]}, seq_len_kv.fill: {values: [9, 33, 0, 40]}}
        keys: {seq_len_q.fill: {values: [5, 20, 3, 7]}, seq_len_kv.fill: {values: [0, 33, 12, 0]}}

  - name: packed
    description: The last sequence ends inside a tile.
    tier: standard
    with:
      ragged: true
      stats.layout: bshd
      seq_len_q: [4, 1, 1, 1]
      seq_len_q.fill: {values: [33, 1, 64, 70]}
      seq_len_kv.fill: {values: [65, 17, 64, 130]}
    matrix:
      form:
        full: {q: [1, 2, 168, 32], k: [1, 2, 276, 32]}
        spare_rows: {q: [1, 2, 200, 32], k: [1, 2, 320, 32]}
        causal: {q: [1, 2, 168, 64], k: [1, 2, 276, 64], causal_mask: true}
        window_bottom_right: {q: [1, 4, 168, 32], k: [1, 2, 276, 32], causal_mask_bottom_right: true, left_bound: 20}

  - name: packed_empty
    with: {ragged: true, stats.layout: bshd, seq_len_q: [5, 1, 1, 1], q: [1, 2, 30, 32], k: [1, 2, 82, 32]}
    matrix:
      without:
        both: {seq_len_q.fill: {values: [0, 20, 0, 10, 0]}, seq_len_kv.fill: {values: [0, 42, 0, 40, 0]}}
        queries: {seq_len_q.fill: {values: [0, 20, 0, 10, 0]}, seq_len_kv.fill: {values: [9, 33, 2, 35, 3]}}
        keys: {seq_len_q.fill: {values: [5, 15, 3, 5, 2]}, seq_len_kv.fill: {values: [0, 33, 0, 49, 0]}}

  - name: many_sequences
    description: The lengths are drawn.
    tier: standard
    matrix:
      form:
        padded: {<<: *finite, q: [37, 2, 150, 64], seq_len_q: auto, seq_len_kv: seq_len_q}
        packed: {q: [1, 2, 3000, 64], ragged: true, stats.layout: bshd, seq_len_q: [37, 1, 1, 1], seq_len_kv: seq_len_q}

  - name: rules
    with:
      <<: *finite
      dtype: fp16
      q: [2, 2, 16, 32]
      k: [2, 2, 32, 32]
      seq_len_q.fill: {values: [16, 3]}
      seq_len_kv.fill: {values: [9, 32]}
    unhappy:
      - {name: one_length_short, with: {seq_len_kv: [1, 1, 1, 1]}, invalid: sdpa.lengths}
      - {name: keys_past_the_tensor, with: {seq_len_kv.fill: {values: [33, 32]}}, invalid: sdpa.length_range}
      - name: negative_length
        description: Only the model gets it, since a kernel that reads it as unsigned would hold the GPU for hours.
        backends: [cpu]
        with: {seq_len_kv.fill: {values: [-1, 32]}}
        invalid: sdpa.length_range

  - name: packed_rules
    op: sdpa
    with:
      dtype: fp16
      ragged: true
      stats.layout: bshd
      q: [1, 2, 19, 32]
      k: [1, 2, 41, 32]
      seq_len_q: [2, 1, 1, 1]
      seq_len_q.fill: {values: [16, 3]}
      seq_len_kv.fill: {values: [9, 32]}
    unhappy:
      - {name: keys_past_the_tensor, with: {seq_len_kv.fill: {values: [10, 32]}}, invalid: sdpa.length_range}
