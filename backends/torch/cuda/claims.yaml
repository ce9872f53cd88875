format: 1
allows: [tensor.empty]
