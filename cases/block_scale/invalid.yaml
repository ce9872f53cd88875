format: 1
defaults:
  with: {x: [1, 128, 128], block_size: 32, scale.dtype: fp8_e8m0}
  matrix:
    direction:
      quantize: {op: block_scale_quantize, y.dtype: fp8_e4m3}
      dequantize: {op: block_scale_dequantize, x.dtype: fp8_e4m3}

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [channels_first, channels_last]}
    unhappy: [{name: one_scale_short, with: {scale: [1, 128, 3]}, invalid: block_scale.shape}]

  - name: rules
    unhappy:
      - {name: no_block_size, with: {block_size: null}, invalid: attribute.missing}
      - {name: no_rows, with: {x: [1, 0, 128]}, invalid: tensor.empty}
      - {name: empty_blocks, with: {block_size: 0}, invalid: block_scale.block}
      - {name: blocks_do_not_divide, with: {x: [1, 128, 112]}, invalid: block_scale.block}
      - {name: output_one_short, with: {y: [1, 127, 128]}, invalid: block_scale.shape}
      - name: axis_past_the_rank
        with: {axis: 3}
        invalid: block_scale.axis
        exclude: [{direction: dequantize}]
