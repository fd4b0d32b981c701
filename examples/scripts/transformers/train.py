"""Fine-tune a pretrained encoder to tell praise from complaints. It takes every flag of `TrainingArguments`.

The reviews in reviews.csv are made up and model-labelled: a language model wrote both the texts and the labels.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    HfArgumentParser,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_utils import get_last_checkpoint


@dataclass
class ModelArguments:
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    frozen_layers: int = 5


class UseGivenRate(TrainerCallback):
    """A checkpoint brings back the rate that it was saved with, in both the optimizer and the scheduler."""

    def on_train_begin(self, args, state, control, optimizer, lr_scheduler, **_):
        lr_scheduler.base_lrs = [args.learning_rate] * len(optimizer.param_groups)
        for group, schedule in zip(optimizer.param_groups, lr_scheduler.lr_lambdas, strict=True):
            group["lr"] = args.learning_rate * schedule(state.global_step)


def accuracy(prediction):
    return {"accuracy": (prediction.predictions.argmax(1) == prediction.label_ids).mean()}


def main():
    model_args, args = HfArgumentParser([ModelArguments, TrainingArguments]).parse_args_into_dataclasses()
    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(model_args.model)
    model = AutoModelForSequenceClassification.from_pretrained(model_args.model, num_labels=2)
    model.base_model.embeddings.requires_grad_(False)
    model.base_model.encoder.layer[: model_args.frozen_layers].requires_grad_(False)

    with Path(__file__).with_name("reviews.csv").open() as file:
        reviews = [{**tokenizer(row["text"]), "label": int(row["label"])} for row in csv.DictReader(file)]
    trainer = Trainer(
        model,
        args,
        train_dataset=reviews[:32],
        eval_dataset=reviews[32:],
        processing_class=tokenizer,
        compute_metrics=accuracy,
        callbacks=[UseGivenRate()],
    )
    trainer.train(resume_from_checkpoint=get_last_checkpoint(args.output_dir))


if __name__ == "__main__":
    main()
