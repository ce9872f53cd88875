# Shapes are [batch, heads, sequence, head size]. v is shaped as k, and k as q, unless given.
format: 1
defaults:
  with: {stats: auto, stats.layout: bhsd}
  matrix:
    op: [sdpa, sdpa_backward]
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    with: {q: [2, 2, 32, 64]}
    matrix: {layout: [bhsd, bshd]}

  - name: inference
    op: sdpa
    with: {q: [2, 2, 32, 64], stats: null}
    matrix: {layout: [bhsd, bshd], causal_mask: [false, true]}

  - name: lengths
    tier: standard
    matrix:
      shape:
        one_key: {q: [1, 2, 5, 16], k: [1, 2, 1, 16]}
        one_query: {q: [2, 2, 1, 32], k: [2, 2, 71, 32]}
        queries_65_keys_7: {q: [1, 2, 65, 16], k: [1, 2, 7, 16]}
        queries_17_keys_129: {q: [1, 2, 17, 16], k: [1, 2, 129, 16]}
        queries_127_keys_63: {q: [1, 1, 127, 16], k: [1, 1, 63, 16]}

  - name: head_sizes
    tier: standard
    matrix:
      shape:
        odd: {q: [2, 3, 9, 7]}
        half_a_tile: {q: [1, 2, 16, 72]}
        wide: {q: [1, 2, 16, 128]}
        wide_and_odd: {q: [1, 1, 9, 71]}
        narrower_values: {q: [1, 2, 16, 64], v: [1, 2, 16, 32]}
        wider_values: {q: [1, 2, 16, 16], v: [1, 2, 16, 40]}

  - name: grouped_heads
    tier: standard
    with: {q: [2, 6, 12, 16]}
    matrix:
      layout: [bhsd, bshd]
      heads:
        two_groups: {k: [2, 2, 20, 16]}
        one_for_all: {k: [2, 1, 20, 16]}
        k_and_v_differ: {k: [2, 3, 20, 16], v: [2, 2, 20, 16]}

  - name: views
    description: Packed, the strides would be [512, 256, 16, 1].
    with: {q: [2, 2, 16, 16]}
    matrix:
      view:
        slices_of_one_projection: {q.strides: &third [1536, 16, 96, 1], k.strides: *third, v.strides: *third, k.offset: 32}
        longer_cache: {k.strides: [1024, 512, 16, 1], v.strides: [768, 384, 16, 1]}
        padded_batch: {q.strides: [528, 256, 16, 1], o.strides: [544, 256, 16, 1]}
        q_alone_bshd: {q.layout: bshd}
        o_alone_bshd: {o.layout: bshd}
        stats_alone_bshd: {stats.layout: bshd}
        transposed_keys: {k.layout: bhds}
        unaligned: {q.offset: 1, v.offset: 3, o.offset: 1}

  - name: gradient_views
    op: sdpa_backward
    with: {q: [2, 2, 16, 16]}
    matrix:
      view:
        do_alone_bshd: {do.layout: bshd}
        slices_of_one_projection: {dq.strides: *third, dk.strides: *third, dv.strides: *third, dk.offset: 32}
        padded_batch: {do.strides: [528, 256, 16, 1], dq.strides: [544, 256, 16, 1]}
        unaligned: {do.offset: 1, dq.offset: 1, dk.offset: 3}

  - name: unit_axes
    description: The stride of a size-1 axis means nothing.
    matrix:
      view:
        one_sample: {q: [1, 2, 16, 16], q.strides: [8, 256, 16, 1]}
        one_head: {q: [2, 1, 16, 16], q.strides: [256, 1, 16, 1]}

  - name: fp64
    with: {q: [2, 2, 12, 16], dtype: fp64, compute_dtype: io, stats.dtype: io}

  - name: many_tiles
    tier: standard
    matrix:
      shape:
        square: {q: [2, 2, 257, 64]}
        more_keys: {q: [1, 4, 130, 128], k: [1, 2, 515, 128]}
        decoding: {q: [3, 8, 1, 128], k: [3, 2, 1031, 128]}
        head_size_256: {q: [1, 2, 136, 256]}
        head_sizes_192_and_128: {q: [1, 2, 136, 192], v: [1, 2, 136, 128]}
      mask:
        none: {causal_mask: false}
        causal: {causal_mask_bottom_right: true}
        window: {causal_mask_bottom_right: true, left_bound: 100}
