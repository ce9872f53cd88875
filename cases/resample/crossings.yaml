# For the classes that these cross: opmatrix coverage cases/resample --traits
format: 1
cases:
  - {name: resample, op: resample, cover: pairs}
  - {name: resample_backward, op: resample_backward, cover: pairs}
