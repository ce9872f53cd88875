format: 1
defaults:
  with: {op: gated_delta_rule, q: [160, 2, 64], final_state: auto}
  matrix: {dtype: [fp32, fp16, bf16]}

cases:
  - name: ordinary
    tier: standard
    matrix:
      layout: [channels_first, channels_last]
      state: {from_zero: {initial_state: null}, carried: {initial_state: auto}}

  - name: sequences
    description: Chunks have 64 tokens, and must neither cross a sequence's end nor lose its tail.
    with: {initial_state: auto}
    matrix:
      lengths:
        around_a_chunk: {q: [192, 2, 64], cu_seqlens: [4], cu_seqlens.fill: {values: [0, 63, 127, 192]}}
        empty: {cu_seqlens: [6], cu_seqlens.fill: {values: [0, 0, 70, 70, 160, 160]}}
        decoding: {q: [5, 2, 64], cu_seqlens: [6], cu_seqlens.fill: {values: [0, 1, 2, 3, 4, 5]}}
        uneven: {cu_seqlens: [8], cu_seqlens.dtype: int64}

  - name: shapes
    matrix:
      problem:
        more_value_heads: {v: [160, 4, 64], tier: standard}
        more_query_heads: {q: [70, 4, 32], k: [70, 2, 32], v: [70, 2, 32], tier: standard}
        wide_values: {v: [160, 2, 128], tier: standard}
        odd_sizes: {q: [67, 3, 60], v: [67, 3, 33]}
        no_final_state: {final_state: null, tier: standard}
        many_sequences: {q: [65543, 1, 2], cu_seqlens: [16385]}
        long: {q: [4099, 2, 64], tier: standard}
        layer: {q: [512, 16, 128], v: [512, 32, 128], use_qk_l2norm: true, tier: standard}

  - name: parameters
    tier: standard
    matrix:
      parameter:
        scale: {scale: 0.75}
        l2norm: {use_qk_l2norm: true}
        narrow_beta: {beta_gate.dtype: io}

  - name: gates
    with: {initial_state: auto}
    matrix:
      values:
        no_decay: {g.fill: {constant: 0}, tier: standard}
        steep_decay: {g.fill: {uniform: [-20, -1]}}
        no_writes: {beta_gate.fill: {constant: 0}, tier: standard}
        reflections: {beta_gate.fill: {uniform: [1, 1.9]}}

  - name: views
    with: {q: [70, 2, 64]}
    matrix:
      view:
        fused_projection: {q.strides: &rows [384, 64, 1], k.strides: *rows, v.strides: *rows, o.strides: [160, 64, 1]}
        unaligned: {q.offset: 1, v.offset: 3, o.offset: 1}
        mixed: {o.layout: channels_last}

  - name: unit_axis
    with: {q: [70, 1, 64], q.strides: [64, 8, 1]}

  - name: nonfinite
    description: It must stay in its own sequence, head and column.
    with: {cu_seqlens: [4], cu_seqlens.fill: {values: [0, 50, 90, 160]}, v.fill: {at: [[[50, 1, 3], nan]]}}
