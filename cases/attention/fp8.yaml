format: 1
defaults:
  with: {layout: bshd, stats: auto, stats.layout: bhsd}

sets:
  direction:
    sdpa:
      <<: &inputs {descale_q: auto, descale_k: auto, descale_v: auto, scale_s: auto, descale_s: auto}
      op: sdpa
      scale_o: auto
      amax_o: auto
    sdpa_backward:
      <<: *inputs
      op: sdpa_backward
      descale_o: auto
      descale_do: auto
      scale_dp: auto
      descale_dp: auto
      scale_dq: auto
      scale_dk: auto
      scale_dv: auto
      amax_dq: auto
      amax_dk: auto
      amax_dv: auto

cases:
  - name: scaled
    matrix:
      direction: {use: direction}
      dtype: [fp8_e4m3, fp8_e4m3_fnuz]
      form:
        plain: {q: [2, 2, 64, 128], k: [2, 2, 140, 128], tier: standard}
        partial_tile: {q: [1, 2, 40, 128]}
        causal_grouped: {q: [1, 4, 64, 128], k: [1, 2, 64, 128], causal_mask: true, tier: standard}
        padded:
          q: [2, 2, 64, 128]
          q.fill: {uniform: [-2, 2]}
          k.fill: {uniform: [-2, 2]}
          v.fill: {uniform: [-1, 1]}
          seq_len_q.fill: {values: [64, 9]}
          seq_len_kv.fill: {values: [33, 64]}

  - name: scaled_fp32
    description: The bound of fp32 shows a scale that is only a little off, or applied in the wrong place.
    with: {q: [2, 2, 16, 32], layout: bhsd, dtype: fp32}
    matrix:
      direction: {use: direction}

  - name: fp8_cache
    description: Only k and v are in fp8, as in serving.
    op: sdpa
    with:
      q: [2, 4, 1, 64]
      k: [2, 2, 70, 64]
      k.dtype: fp8_e4m3
      v.dtype: fp8_e4m3
      descale_k: auto
      descale_v: auto
    matrix:
      dtype: [fp32, fp16, bf16]

  - name: rules
    with: {dtype: fp8_e4m3, q: [1, 2, 16, 128]}
    matrix:
      direction: {use: direction}
    unhappy:
      - {name: a_scale_for_each_column, with: {descale_q: [1, 1, 1, 128]}, invalid: sdpa.fp8_scales}
