import json

from breast_dce.cli.main import main
from breast_dce.workflows.train import load_recipe


def test_every_listed_recipe_loads_and_takes_epochs(capsys):
    assert main(["recipes", "--json"]) == 0
    recipes = json.loads(capsys.readouterr().out)
    assert {"resnet-detector", "yolo-detector", "malignancy"} <= {recipe["name"] for recipe in recipes}
    assert main(["recipes"]) == 0
    text = capsys.readouterr().out
    for recipe in recipes:
        assert load_recipe(recipe["name"], ["epochs=3"])[1].settings() == recipe["settings"] | {"epochs": 3}
        assert f"{recipe['name']}\n  {recipe['description']}" in text
