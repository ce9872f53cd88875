# For the classes that these cross: opmatrix coverage cases/pointwise --traits
format: 1
cases:
  - {name: pointwise, op: pointwise, cover: pairs}
