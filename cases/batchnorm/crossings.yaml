# For the classes that these cross: opmatrix coverage cases/batchnorm --traits
format: 1
cases:
  - {name: batchnorm, op: batchnorm, cover: pairs}
  - {name: batchnorm_inference, op: batchnorm_inference, cover: pairs}
  - {name: batchnorm_inference_variance_ext, op: batchnorm_inference_variance_ext, cover: pairs}
  - {name: batchnorm_backward, op: batchnorm_backward, cover: pairs}
