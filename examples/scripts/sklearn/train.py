"""A support vector machine on scikit-learn's digits, scored by cross-validation."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_validate
from sklearn.svm import SVC


def score(params):
    scores = cross_validate(SVC(**params), *load_digits(return_X_y=True), cv=3, scoring=["accuracy", "f1_macro"])
    return {"accuracy": scores["test_accuracy"].mean(), "f1": scores["test_f1_macro"].mean()}
