# provider.py decides what the model takes. These are the graphs whose loss would leave AMD's own tests unchecked.
format: 1
supports:
  - {id: "upstream/*", op: [batchnorm_backward, conv_fprop, conv_dgrad, conv_wgrad], rank: 4}
  - {id: "upstream/*", op: batchnorm_inference+pointwise, mode: relu_fwd}
  - {id: "upstream/*", op: pointwise, mode: [relu_fwd, sigmoid_fwd, tanh_fwd], dtype: [fp32, fp16]}
