"""The digits as a Dataset that turns each image a little whenever it is read."""

import numpy as np
import torch
from scipy import ndimage
from sklearn.datasets import load_digits


class Turned(torch.utils.data.Dataset):
    def __init__(self, images, targets):
        self.images, self.targets = images, targets

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, row):
        turned = ndimage.rotate(self.images[row], np.random.uniform(-10, 10), reshape=False)
        return torch.from_numpy(turned).flatten(), self.targets[row]


def splits():
    digits = load_digits()
    images = (digits.images / 16).astype(np.float32)
    return Turned(images[:1400], digits.target[:1400]), Turned(images[1400:], digits.target[1400:])
