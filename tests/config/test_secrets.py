import stat
from pathlib import Path

import pytest
import torch
from own_support import with_trainer
from support import cli, finish, preset_file, summary

from tui_hpt.config import loading, readiness
from tui_hpt.config.secrets import Redaction
from tui_hpt.errors import InputError
from tui_hpt.outputs import exports

pytestmark = pytest.mark.usefixtures("own_code")
SECRETS = {
    "data.password": "hunter-one",
    "data.db.url": "postgres://ann:hunter-two@db.example/x?sslmode=require&api_key=hunter-three",
    "params.hf_token": "hunter-four",
    "params.login.credentials.key": "hunter-five",
    "params.mirror": "choices(['https://hunter-six@a.example', 'https://bo:hunter-seven@b.example'])",
}


def files_with(words, folder):
    return [path for path in Path(folder).rglob("*") if path.is_file() and words.encode() in path.read_bytes()]


def test_no_export_holds_a_credential():
    given = [f"{key}={value}" for key, value in SECRETS.items()]
    run = finish(with_trainer("pbt", "code.trainer=own.py:Indiscreet", "method.exploit=truncation", *given))
    assert "hunter-one" in str(run.read().view.errors), "a member's error repeats the password"
    Path("shared").mkdir()
    for product in exports.PRODUCTS:
        exports.export(run, product, Path("shared", product))
    assert not files_with("hunter", "shared")
    assert torch.load("shared/model", weights_only=False)["params"]["hf_token"] == "${env:HF_TOKEN}"
    url = loading.load(Path("shared/preset")).data.table()["db"]["url"]
    assert url == "postgres://ann:${env:URL_PASSWORD}@db.example/x?sslmode=require&api_key=${env:URL_API_KEY}"


@pytest.mark.parametrize(
    "name", ["max_tokens", "pad_token", "tokenizer", "token_dropout", "key_dim", "sort_key", "author", "low_pass"]
)
def test_the_fields_own_words_are_no_secrets(name):
    table = {name: "some text", "source": "https://example.org/a@b?x=1", "n_pass": 2}
    assert Redaction(table).values(table) == table


@pytest.mark.parametrize("name", ["password", "DB_PASSWD", "apiKey", "api-key", "aws_secret_access_key", "token"])
def test_names_that_mark_a_secret(name):
    assert "abc" not in str(Redaction({}).values({name: "abc"}))


def test_a_value_from_the_environment_reaches_the_code_and_is_stored_nowhere(monkeypatch, home):
    given = "data.password=${env:PIN}", "params.mirror=https://ann:${env:PIN}@a.example"
    preset = with_trainer("random", "code.trainer=own.py:Indiscreet", *given)
    with pytest.raises(InputError, match=r"data\.password: the environment variable PIN is not set"):
        readiness.ready(preset, "test")
    monkeypatch.setenv("PIN", "0071234")
    result = summary(finish(readiness.ready(preset, "test")))
    assert result["best"]["test"] == {"password": 7, "mirror": len("https://ann:0071234@a.example")}
    assert "cannot log in with ${env:PIN}" in str(result["notes"])
    assert not files_with("0071234", home)


def test_the_environment_is_refused_where_its_value_would_be_stored(monkeypatch):
    monkeypatch.setenv("DATA", "/tmp")
    assert "your own code" in cli("check", "mnist-pbt", "--set", "data.path=${env:DATA}", status=2).stderr


def test_a_new_home_folder_is_its_owners_alone(home):
    cli("run", preset_file("train"), umask=0o022)
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
