format: 1
defaults:
  with: {stats: auto, stats.layout: bhsd}
  matrix:
    op: [sdpa, sdpa_backward]
    dtype: [fp32, fp16, bf16]

cases:
  - name: bands
    matrix:
      shape:
        square: {q: [1, 2, 33, 16]}
        more_keys: {q: [1, 2, 9, 16], k: [1, 2, 70, 16]}
      band:
        causal: {causal_mask: true}
        causal_bottom_right: {causal_mask_bottom_right: true}
        sliding_window: {causal_mask: true, left_bound: 5}
        window_bottom_right: {left_bound: 7, right_bound: 0, diagonal_alignment: bottom_right}
        both_sides: {left_bound: 4, right_bound: 6}
        left_alone: {left_bound: 4, right_bound: -1}
        diagonal_alone: {left_bound: 1, right_bound: 0}

  - name: full_mask
    description: Equal lengths and no broadcast, so that only the mask can be at fault.
    tier: standard
    with: {q: [2, 2, 32, 16], attn_mask: [2, 2, 32, 32]}

  - name: decoding
    description: With one query, a kernel may take for granted that every key is visible.
    with: {q: [2, 2, 1, 16], k: [2, 2, 40, 16]}
    matrix:
      band:
        causal: {causal_mask: true}
        sliding_window: {causal_mask_bottom_right: true, left_bound: 9}

  - name: band_with_low_scores
    description: Every score is below -100, so a hidden key that only gets a finite penalty may win.
    with: {q: [1, 2, 20, 16], causal_mask: true}
    matrix:
      values:
        hundreds: {q.fill: {uniform: [5, 6]}, k.fill: {uniform: [-6, -5]}}
        tens_of_thousands: {attn_mask: auto, attn_mask.fill: {uniform: [-30000, -29000]}, left_bound: 6}

  - name: more_queries_than_keys
    description: Aligned bottom right, the first queries see no key.
    with: {q: [1, 2, 24, 16], k: [1, 2, 10, 16]}
    matrix:
      band:
        causal: {causal_mask: true}
        causal_bottom_right: {causal_mask_bottom_right: true}

  - name: first_tile_masked
    description: The last queries see nothing of the first 128 keys, so the running maximum starts at -inf.
    with: {q: [1, 1, 16, 16], k: [1, 1, 160, 16]}
    matrix:
      by:
        window: {causal_mask_bottom_right: true, left_bound: 20}
        tensor:
          attn_mask: [1, 1, 1, 160]
          attn_mask.fill: {constant: -inf, at: [[140, 0], [141, 1], [150, -1], [159, 0]]}

  - name: added_mask
    with: {q: [2, 3, 8, 16], k: [2, 3, 24, 16]}
    matrix:
      attn_mask: [[2, 3, 8, 24], [1, 3, 8, 24], [2, 1, 8, 24], [1, 1, 8, 24], [2, 1, 1, 24], [8, 24], [3, 8, 24]]

  - name: mask_values
    with: {q: [2, 2, 8, 16], k: [2, 2, 24, 16]}
    matrix:
      values:
        some_keys: {attn_mask: auto, attn_mask.fill: {values: [-inf, 0, 0, -inf, 0]}}
        large_but_finite: {attn_mask: auto, attn_mask.fill: {values: [-10000, 0, 0, -10000, 0]}}
        with_causal: {attn_mask: auto, causal_mask: true}
        all_scores_below_minus_100: {attn_mask: auto, attn_mask.fill: {uniform: [-122, -120]}}
        all_scores_above_100: {attn_mask: auto, attn_mask.fill: {uniform: [120, 122]}}
        whole_row: {attn_mask: [2, 1, 8, 1], attn_mask.fill: {constant: 0, at: [[3, -inf]]}}

  - name: mask_gradient
    op: sdpa_backward
    with: {q: [2, 2, 16, 16], k: [2, 2, 64, 16], dbias: auto}
    matrix:
      attn_mask: [[2, 2, 16, 64], [1, 2, 16, 64], [1, 1, 16, 64]]
