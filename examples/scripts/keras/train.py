"""A small network on scikit-learn's digits, in Keras on torch."""

import argparse
import os

os.environ.setdefault("KERAS_BACKEND", "torch")

import keras
from sklearn.datasets import load_digits

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--learning-rate", type=float, default=1e-3)
parser.add_argument("--units", type=int, default=64)
parser.add_argument("--activation", default="relu")
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

keras.utils.set_random_seed(args.seed)
images, labels = load_digits(return_X_y=True)
model = keras.Sequential([keras.Input([64]), keras.layers.Dense(args.units, args.activation), keras.layers.Dense(10)])
model.compile(
    keras.optimizers.Adam(args.learning_rate),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
model.fit(images / 16, labels, batch_size=128, epochs=args.epochs, validation_split=0.2)
