format: 1
defaults:
  with: {x: [4, 16, 2, 4], scale: [1, 16, 2, 4], normalized_dim_count: 3, mean: auto, inv_variance: auto, epsilon: 1e-5}
  matrix:
    op: [layernorm, layernorm_backward]

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy:
      - {name: scale_one_short, with: {scale: [1, 15, 2, 4]}, invalid: layernorm.scale}
      - {name: output_one_short, with: {y: [3, 16, 2, 4]}, invalid: norm.shape}

  - name: rules
    unhappy:
      - {name: no_scale, with: {scale: null}, invalid: port.missing}
      - {name: no_rows, with: {x: [0, 16, 2, 4]}, invalid: tensor.empty}
      - {name: two_epsilons, with: {epsilon: [2]}, invalid: scalar.shape}
      - {name: more_axes_than_x, with: {normalized_dim_count: 5}, invalid: layernorm.axes}
      - {name: scale_for_each_sample, with: {scale: [4, 16, 2, 4]}, invalid: layernorm.scale}
      - {name: mean_alone, with: {inv_variance: null}, invalid: norm.saved_pair}
      - {name: mean_one_short, with: {mean: [3, 1, 1, 1]}, invalid: layernorm.statistics}

  - name: forward
    op: layernorm
    unhappy:
      - {name: bias_one_short, with: {bias: [1, 16, 2, 3]}, invalid: layernorm.scale}
      - {name: statistics_in_inference, with: {forward_phase: inference}, invalid: norm.phase}
