"""Ray Tune's PBT, with the class API, actor reuse and the data in its object store."""

import logging
import random
import tempfile
from pathlib import Path

import ray
import torch
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining

from benchmarks.harness import CORES
from benchmarks.others import plain


class Trainable(tune.Trainable):
    def setup(self, config, data):
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        self.data = [tuple(map(torch.from_numpy, split)) for split in data]
        self.reset_config(config)

    def reset_config(self, config):
        self.config = config
        self.member = plain.Member(self.data, plain.mlp([784, 128, 128, 128, 10]), 128, lr=config["lr"])
        return True

    def step(self):
        self.member.train(100)
        return {"accuracy": self.member.evaluate()[0]}

    def save_checkpoint(self, folder):
        torch.save(self.member.net.state_dict(), Path(folder, "net.pt"))

    def load_checkpoint(self, folder):
        self.member.net.load_state_dict(torch.load(Path(folder, "net.pt")))


def pbt(folder, steps, exploit_every):
    data = [tuple(part.numpy() for part in split) for split in plain.mnist(folder)]
    ray.init(num_cpus=CORES, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    random.seed(0)
    space = {"lr": tune.loguniform(1e-5, 1)}
    scheduler = PopulationBasedTraining(
        "training_iteration", perturbation_interval=exploit_every // 100, hyperparam_mutations=space
    )
    with tempfile.TemporaryDirectory() as storage:
        results = tune.Tuner(
            tune.with_parameters(Trainable, data=data),
            param_space=space,
            tune_config=tune.TuneConfig("max", "accuracy", scheduler=scheduler, num_samples=16, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=storage, stop={"training_iteration": steps // 100}, verbose=0),
        ).fit()
        assert not results.errors
        best = max(result.metrics_dataframe["accuracy"].max() for result in results)
    ray.shutdown()
    return {"score": float(best)}
