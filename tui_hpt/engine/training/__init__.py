"""What all of our own training loops share: the task, its minibatches, stacked weights and optimizers."""
