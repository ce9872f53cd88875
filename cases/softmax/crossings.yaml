# For the classes that these cross: opmatrix coverage cases/softmax --traits
format: 1
cases:
  - {name: softmax, op: softmax, cover: pairs}
  - {name: softmax_backward, op: softmax_backward, cover: pairs}
