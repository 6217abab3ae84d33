"""Each adapter on its real architecture, with random weights, against its library's own output."""

import copy
import socket
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torchvision.models import get_model, get_model_weights
from torchvision.transforms.functional import to_tensor

from oodrisk.vision.detection import detr, torchvision_models, yolo

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded_and_offline(monkeypatch):
    torch.manual_seed(0)
    lookups = []

    def refuse(host, *args, **options):
        lookups.append(host)
        raise OSError("the tests use no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    yield
    assert not lookups


def quick_torchvision(name):
    if "rcnn" in name:
        options = {"rpn_post_nms_top_n_test": 4}
    else:
        options = {"score_thresh": 0.0, "topk_candidates": 20}
    if "fpn" in name:
        options |= {"min_size": 64, "max_size": 96}
    network = get_model(name, weights=None, weights_backbone=None, num_classes=3, **options).eval()
    if "rcnn" in name:  # make every proposal both a person and a bicycle
        torch.nn.init.zeros_(network.roi_heads.box_predictor.cls_score.weight)
        torch.nn.init.zeros_(network.roi_heads.box_predictor.bbox_pred.weight)
    return network


@pytest.mark.parametrize("name", torchvision_models.NAMES)
def test_torchvision_adapters_return_the_boxes_labelled_person(name, pictures, device, monkeypatch):
    network = quick_torchvision(name)
    with torch.no_grad():
        (expected,) = copy.deepcopy(network).to(device)([to_tensor(pictures[0]).to(device)])

    def without_download(name, weights):
        assert get_model_weights(name)[weights].meta["categories"][1] == "person"
        return network

    monkeypatch.setattr(torchvision_models, "get_model", without_download)
    ((boxes,),) = torchvision_models.torchvision_detector(name, device).load()(pictures[:1])
    assert len(boxes) > 0
    np.testing.assert_allclose(boxes, expected["boxes"][expected["labels"] == 1].cpu())


def random_detr():
    backbone = transformers.TimmBackboneConfig(backbone="resnet50", out_indices=[1, 2, 3, 4])
    config = transformers.DetrConfig(
        backbone_config=backbone,
        encoder_layers=1,
        num_queries=20,
        init_std=0.1,
        id2label={0: "N/A", 1: "person"},
        label2id={"N/A": 0, "person": 1},
    )
    network = transformers.DetrForObjectDetection(config).eval()
    # As initialised, a norm is the identity, and folding it or applying it twice would go unnoticed.
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, detr.DetrFrozenBatchNorm2d | torch.nn.LayerNorm):
                module.weight.uniform_(0.5, 1)
                module.bias.normal_(0, 0.1)
            if isinstance(module, detr.DetrFrozenBatchNorm2d):
                module.running_mean.normal_(0, 0.1)
                module.running_var.uniform_(1, 4)
        network.class_labels_classifier.weight.mul_(0.1)
    return network


def test_each_detr_model_is_the_network_cut_off_at_that_layer(pictures, device, monkeypatch):
    network = random_detr()
    monkeypatch.setattr(detr.DetrForObjectDetection, "from_pretrained", lambda name: copy.deepcopy(network))
    monkeypatch.setattr(detr, "_PIXELS_PER_PASS", 1)
    (family,) = detr.detr_family([64], device)
    predictions = family.load()(pictures)

    processor, layers = detr.detr_processor(64), network.model.decoder.layers
    assert len(predictions) == len(family.names) == len(layers)
    for depth, (_, rows) in enumerate(predictions, start=1):
        network.model.decoder.layers = layers[:depth]
        with torch.no_grad():
            outputs = network(**processor(images=pictures[1], return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, -1, [pictures[1].size[::-1]])
        is_person = outputs.logits[0].softmax(-1)[:, 1] > detr.MIN_PERSON_PROBABILITY
        np.testing.assert_allclose(rows[:, :4], found["boxes"][is_person], atol=0.01)
    assert len(rows) > 0
    np.testing.assert_allclose(rows[:, 4:], outputs.last_hidden_state[0, is_person], atol=1e-3)


@pytest.mark.parametrize("sizes", [[], [16], [2000], [64, 64], [64.5]])
def test_detr_refuses_bad_sizes_before_loading_weights(sizes):
    with pytest.raises(ValueError, match="sizes"):
        detr.detr_family(sizes, CPU)


@pytest.fixture
def yolo_checkpoint(tmp_path, monkeypatch):
    """Saves a random YOLOv5u where the adapter looks for the real one, and returns its path."""
    if find_spec("ultralytics") is None:
        pytest.skip("needs the yolo extra")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path))
    monkeypatch.setattr(yolo, "INPUT_SIZE", 128)
    yolo.import_ultralytics()
    from ultralytics.nn.tasks import DetectionModel

    def save(scale, pictures):
        network = DetectionModel(f"yolov5{scale}.yaml", verbose=False)
        # Random weights forget the input unless the batch norms are fitted to some.
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        with torch.no_grad():
            for classifier in network.model[-1].cv3:
                classifier[-1].bias[:2] = 0  # people and bicycles, on each grid
            network(torch.stack([to_tensor(picture.resize((128, 96))) for picture in pictures]))
        path = tmp_path / "checkpoints" / f"{yolo.yolo_name(scale)}.pt"
        path.parent.mkdir()
        torch.save({"model": network}, path)
        return path

    return save


@pytest.mark.parametrize(("scale", "width"), list(zip(yolo.SCALES, [256, 512, 768, 1024, 1280], strict=True)))
def test_yolo_adapters_return_the_boxes_of_ultralytics_own_predictor(
    scale, width, pictures, device, yolo_checkpoint
):
    from ultralytics import YOLO

    path = yolo_checkpoint(scale, pictures)
    (predictions,) = yolo.yolo_detector(scale, device).load()(pictures)
    results = YOLO(path).predict(
        pictures,
        imgsz=128,
        conf=yolo.MIN_CONFIDENCE,
        iou=yolo.SUPPRESSION_OVERLAP,
        classes=[0],
        device=device,
        verbose=False,
    )
    for rows, result in zip(predictions, results, strict=True):
        assert len(rows) > 0 and rows.shape[1] == 4 + width
        np.testing.assert_allclose(np.sort(rows[:, :4], 0), np.sort(result.boxes.xyxy.cpu(), 0), atol=0.05)


def test_yolo_features_are_those_of_the_cell_that_predicted_the_box(pictures, yolo_checkpoint):
    network = torch.load(yolo_checkpoint("n", pictures), weights_only=False)["model"].eval()
    with torch.no_grad():
        # Every cell of the coarsest grid predicts a person in a small box round its own centre.
        classifier, regressor = network.model[-1].cv3[-1][-1], network.model[-1].cv2[-1][-1]
        classifier.weight.zero_()
        classifier.bias[0] = 5
        regressor.weight.zero_()
        regressor.bias[::16], regressor.bias[1::16] = 21, 20
    maps = []
    network.model[23].register_forward_hook(lambda module, inputs, output: maps.append(output))
    _, rows = yolo.detect_people(network, [picture.resize((128, 96)) for picture in pictures])[0]

    coarse = rows[~np.isnan(rows[:, 4])]
    assert 3 * 4 == len(coarse) < len(rows)
    column, row = ((coarse[:, :2] + coarse[:, 2:4]) / 2 // 32).astype(int).T
    np.testing.assert_array_equal(coarse[:, 4:], maps[0][1].numpy()[:, row, column].T)


def test_ultralytics_is_offline_and_leaves_other_libraries_alone(yolo_checkpoint):
    from ultralytics import utils

    assert not utils.ONLINE and not utils.AUTOINSTALL
    assert Image.open.__module__ == "PIL.Image" and torch.save.__module__ == "torch.serialization"
    assert np.get_printoptions()["formatter"] is None
