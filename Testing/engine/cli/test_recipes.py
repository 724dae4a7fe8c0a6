import json
from importlib.resources import files

import pytest

from breast_dce.cli.main import main
from breast_dce.core.errors import InputError
from breast_dce.workflows.train import load_recipe


def test_every_listed_recipe_loads_and_takes_epochs(capsys):
    assert main(["recipes", "--json"]) == 0
    recipes = json.loads(capsys.readouterr().out)
    assert {"resnet-detector", "yolo-detector", "malignancy"} <= {recipe["name"] for recipe in recipes}
    assert main(["recipes"]) == 0
    text = capsys.readouterr().out
    for recipe in recipes:
        assert load_recipe(recipe["name"], ["epochs=3"])[1].settings() == recipe["settings"] | {"epochs": 3}
        assert load_recipe(recipe["name"].swapcase()) == load_recipe(recipe["name"])
        assert f"\n  {recipe['name']} " in text and recipe["description"] in text
    assert len({recipe["name"].lower() for recipe in recipes}) == len(recipes)


def test_a_pattern_shows_the_settings_of_its_recipes(capsys):
    assert main(["recipes", "*-DETECTOR"]) == 0
    text = capsys.readouterr().out
    assert "architecture=yolov5n" in text and "malignancy" not in text


def test_a_users_file_changes_a_shipped_recipe_and_a_setting_changes_that(tmp_path):
    path = tmp_path / "mine.TOML"
    path.write_bytes('\ufeffbase = "Malignancy"\r\n[settings]\r\nfolds = 3\r\nepochs = 2\r\n'.encode())
    assert load_recipe(str(path), ["epochs=4"]) == load_recipe("malignancy", ["folds=3", "epochs=4"])
    path.write_text(
        (files("breast_dce") / "recipes" / "yolo-detector.toml").read_text().replace("seed = 0", "seed = 7")
    )
    assert load_recipe(str(path)) == load_recipe("yolo-detector", ["seed=7"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('base = "malignancy"\nepochs = 2', r"under \[settings\]"),
        ('task = "detector"\n[settings]\nepochs = 2', "base = "),
        ('base = "malignancy"\n[settings]\nepoch = 2', "is not a setting"),
        ('base = "malignancy"\n[settings]\nepochs = 2.5', "cannot be '2.5'"),
        ('base = "malignanzy"', "Nearest are: malignancy"),
        ("base = malignancy", "cannot be read"),
    ],
)
def test_a_faulty_recipe_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_recipe(str(tmp_path / "mine.toml"))
