model:
  hidden: [64]
optimizer:
  _target_: torch.optim.AdamW
  lr: 0.001
  amsgrad: false
clip: null
batch_size: 64
epochs: 8
seed: 0
