# For the classes that these cross: opmatrix coverage cases/block_scale --traits
format: 1
cases:
  - {name: block_scale_quantize, op: block_scale_quantize, cover: pairs}
  - {name: block_scale_dequantize, op: block_scale_dequantize, cover: pairs}
