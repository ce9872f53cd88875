# For the classes that these cross: opmatrix coverage cases/pooling --traits
format: 1
cases:
  - {name: pooling, op: pooling, cover: pairs}
  - {name: pooling_backward, op: pooling_backward, cover: pairs}
