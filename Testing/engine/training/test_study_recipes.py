"""The shipped recipes against tables 7 to 10 and 13 of Perschy (2023), and the starts that they name."""

import pytest
import safetensors.torch
import torch

from breast_dce.core.errors import InputError
from breast_dce.networks.yolo import build_yolo
from breast_dce.training.recipe_files import shipped_recipes
from breast_dce.training.study.starts import yolo_start
from breast_dce.workflows.train import load_recipe, train_model

# Name, depth, start, fine-tuned layers, epochs, normalisation, classes, time points.
RESNETS = """
RD1 18 no all 20 dataset 2 1; RD2 18 no all 20 dataset 2 3; RD3 18 no all 20 dataset 3 1; RD4 18 no all 20 dataset 3 3;
RD5 18 no all 20 none 2 1; RD6 18 no all 20 none 2 3; RD7 18 no all 20 none 3 1; RD8 18 no all 20 none 3 3;
RD9 18 ImageNet 789 15 imagenet 2 1; RD10 18 ImageNet 789 15 imagenet 2 3; RD11 18 ImageNet 789 15 imagenet 3 1;
RD12 18 ImageNet 789 15 imagenet 3 3; RD13 34 no all 20 dataset 2 1; RD14 34 no all 20 dataset 2 3;
RD15 34 no all 20 dataset 3 1; RD16 34 no all 20 dataset 3 3; RD17 34 no all 20 none 2 1; RD18 34 no all 20 none 2 3;
RD19 34 no all 20 none 3 1; RD20 34 no all 20 none 3 3; RD21 34 ImageNet 789 15 imagenet 2 1;
RD22 34 ImageNet 789 15 imagenet 2 3; RD23 34 ImageNet 789 15 imagenet 3 1; RD24 34 ImageNet 789 15 imagenet 3 3;
RA1 18 RD8 789 40 source 3 3; RA2 18 RD8 789 40 none 3 3; RA3 18 RD8 all 40 source 3 3; RA4 18 RD8 all 40 none 3 3;
RA5 18 no all 40 dataset 3 3; RA6 18 no all 40 none 3 3; RA7 34 RD20 789 40 source 3 3; RA8 34 RD20 789 40 none 3 3;
RA9 34 RD20 all 40 source 3 3; RA10 34 RD20 all 40 none 3 3; RA11 34 no all 40 dataset 3 3; RA12 34 no all 40 none 3 3
"""
# Name, size, start, frozen layers.
YOLOS = """
YD1 s COCO 0; YD2 m COCO 0; YD3 l COCO 0; YD4 s no 0; YD5 m no 0; YD6 l no 0; YD7 s COCO 10; YD8 m COCO 10;
YD9 l COCO 10; YA1 s COCO 0; YA2 m COCO 0; YA3 l COCO 0; YA4 s no 0; YA5 m no 0; YA6 l no 0; YA7 s COCO 10;
YA8 m COCO 10; YA9 l COCO 10; YA10 l YD6 0; YA11 l YD6 10
"""
# Name, start, normalisation.
ENSEMBLES = """
RN18_ImageNet_ft789_normImageNet ImageNet imagenet; RN34_ImageNet_ft789_normImageNet ImageNet imagenet;
RN18_duke_ft789_normDuke_CL2_TP3 RD2 source; RN34_duke_ft789_normDuke_CL2_TP3 RD14 source;
RN18_duke_ft789_normDuke_CL3_TP3 RD4 source; RN34_duke_ft789_normDuke_CL3_TP3 RD16 source;
RN18_duke_ft789_normNone_CL2_TP3 RD6 none; RN34_duke_ft789_normNone_CL2_TP3 RD18 none;
RN18_duke_ft789_normNone_CL3_TP3 RD8 none; RN34_duke_ft789_normNone_CL3_TP3 RD20 none;
RN18_scratch_normDataset no dataset; RN34_scratch_normDataset no dataset;
RN18_scratch_normNone no none; RN34_scratch_normNone no none
"""
ADAM = {"input_px": 224, "batch_size": 128, "learning_rate": 1e-3, "weight_decay": 0}


def check(task, table, expected):
    rows = [row.split() for row in table.split(";")]
    shipped = {name: recipe["settings"] for name, recipe in shipped_recipes().items() if recipe["task"] == task}
    assert {row[0] for row in rows} == shipped.keys()
    for row in rows:
        assert expected(*row).items() <= shipped[row[0]].items(), row[0]


def network(depth, start):
    starts = {"no": "scratch", "ImageNet": f"resnet{depth}.tv_in1k"}
    return ADAM | {"architecture": f"resnet{depth}", "start": starts.get(start, start)}


def test_the_resnet_recipes_are_those_of_tables_7_and_8():
    def expected(_, depth, start, layers, epochs, normalisation, classes, time_points):
        own = {"epochs": int(epochs), "classes": int(classes), "time_points": int(time_points)}
        own |= {"last_layers_only": layers == "789", "normalisation": normalisation}
        return network(depth, start) | own | {"patches_per_class": 200, "patch_mm": 0}

    check("study-resnet", RESNETS, expected)


def test_the_yolo_recipes_are_those_of_tables_9_and_10():
    def expected(_, size, start, frozen):
        own = {"architecture": f"yolov5{size}", "start": start.replace("no", "scratch"), "frozen_layers": int(frozen)}
        own |= {"epochs": 100, "patience": 30, "batch_size": 16, "learning_rate": 0.01, "weight_decay": 5e-4}
        return own | {"translate": 0.1, "scale": 0.5, "flip": 0.5, "mosaic": 1, "background_share": 0.02}

    check("study-yolo", YOLOS, expected)


def test_the_malignancy_recipes_are_those_of_table_13():
    def expected(name, start, normalisation):
        own = {"last_layers_only": "ft789" in name, "normalisation": normalisation, "folds": 5, "epochs": 100}
        return network(name[2:4], start) | own

    check("study-malignancy", ENSEMBLES, expected)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("RA10", [], "trained with the recipe RD20.*--set start=FOLDER"),
        ("YA11", [], "trained with the recipe YD6.*--set start=FOLDER"),
        ("RN18_duke_ft789_normDuke_CL2_TP3", [], "trained with the recipe RD2.*--set start=FOLDER"),
        ("YD1", [], "'COCO' cannot be had.*pickles"),
        ("YD1", ["start=yolov5su.pt"], "cannot be had.*missing"),
        ("RA2", ["start=starter-resnet"], "published recipe"),
        ("RA3", ["start=scratch"], "normalises by the data of the model"),
        ("RD9", ["start=scratch"], "would stay random"),
        ("YD7", ["start=scratch"], "would stay random"),
        ("RD1", ["normalisation=duke"], "Choose one of"),
        ("RD1", ["patch_mm=nan"], "from 5 to 100"),
    ],
)
def test_a_start_that_cannot_be_had_stops_the_run_before_the_table_is_read(tmp_path, name, settings, cause):
    with pytest.raises(InputError, match=cause):
        train_model(name, tmp_path / "no table.csv", tmp_path / "model", settings=settings)


def test_a_pickle_or_another_network_in_a_folder_starts_no_yolo(tmp_path):
    recipe = load_recipe("YD1", [f"start={tmp_path}"])[1]
    torch.save({}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not in the safetensors format"):
        yolo_start(recipe)
    safetensors.torch.save_file({"model.0.conv.weight": torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="another network"):
        yolo_start(recipe).apply(build_yolo("yolov5n"))
