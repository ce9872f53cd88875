# PyTorch on a GPU. The known faults were seen on NVIDIA's H100 and H200; docs/repros/torch_cuda.py shows each.
format: 1
supports:
  - {op: [conv_fprop, conv_dgrad, conv_wgrad], dtype: &usual [fp32, fp16, bf16], case: [ordinary, grouped, tails]}
  - {op: [batchnorm*, layernorm*, softmax*, matmul, sdpa*], dtype: *usual, case: ordinary}

# It takes empty tensors, tensors without a batch axis, one number for every axis, and operands that broadcast.
allows: [tensor.empty, tensor.strides, conv.axes, pooling.axes, pooling.rank, matmul.rank, sdpa.rank, sdpa.batch]

known:
  - when: {op: softmax_backward, dtype: &half [fp16, bf16], log: false, got: &finite {min: -1e38, max: 1e38}}
    reason: wrong_value
    why: Each product of y and dy is rounded to 16 bits before the sum.
