from dataclasses import asdict, replace

import numpy as np
import pytest
import timm
import torch
from PIL import ExifTags, Image

from oodrisk import stored
from oodrisk.vision import domain_features
from oodrisk.vision.domain_folders import list_domains, sample_equally
from oodrisk.vision.domain_study import PAPER_DOMAINS, domain_study, save_study
from oodrisk.vision.inference import Predictor


def make_tree(folder, sizes):
    rng = np.random.default_rng(0)
    for domain, size in sizes.items():
        for number in range(size):
            path = folder / domain / f"class {number % 2}" / f"{number}.{'png' if number % 3 else 'JPG'}"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(0, 256, (20, 30, 3), dtype=np.uint8)).save(path)
    return folder


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "styles", {"photo": 12, "sketch": 9})


@pytest.fixture
def pixel_features(monkeypatch):
    predictor = Predictor(("corner",), lambda: lambda images: [[image.getpixel((0, 0)) for image in images]])
    monkeypatch.setattr(domain_features, "resnet18_features", lambda device: predictor)


def study(preset, **options):
    return domain_study(preset, np.random.default_rng(0), device="cpu", **options)


def test_clutter_is_ignored_and_linked_folders_are_followed(tree):
    for name in (".cache/a.png", "__MACOSX/a.png", "photo/.DS_Store", "photo/Thumbs.db", "README.md"):
        (tree / name).parent.mkdir(exist_ok=True)
        (tree / name).touch()
    (tree / "photo" / "more").symlink_to(tree / "sketch")
    assert {domain: len(paths) for domain, paths in list_domains(tree).items()} == {"photo": 21, "sketch": 9}


def test_samples_are_equal_and_drawn_from_every_class(tree):
    files, rng = list_domains(tree), np.random.default_rng(0)
    assert [len(set(paths)) for paths in sample_equally(files, rng).values()] == [9, 9]
    drawn = {path for _ in range(30) for path in sample_equally(files, rng, 4)["photo"]}
    assert drawn == set(files["photo"])


def test_features_are_what_the_classifier_reads(tree, device, tmp_path, monkeypatch):
    create_model = timm.create_model

    def random_weights(name, pretrained, **options):
        torch.manual_seed(0)
        return create_model(name, **options)

    monkeypatch.setattr(timm, "create_model", random_weights)
    paths = list_domains(tree)["photo"][:2]
    predictor = domain_features.resnet18_features(device)
    features = domain_features.extract_features(predictor, {"photo": paths}, tmp_path)["photo"]

    network = random_weights(domain_features.CHECKPOINT, False, num_classes=0).eval()
    transform = timm.data.create_transform(224, crop_pct=0.95, interpolation="bicubic")
    with Image.open(paths[1]) as image, torch.no_grad():
        expected = network.forward_features(transform(image)[None]).mean((0, 2, 3))
    assert features.shape == (2, 512)
    np.testing.assert_allclose(features[1], expected, atol=1e-5)


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_a_photograph_saved_sideways_has_the_features_of_the_upright_one(mode, tmp_path):
    upright = Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3)).convert(mode)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    paths = [tmp_path / "upright.png", tmp_path / "phone.png"]
    upright.save(paths[0])
    upright.transpose(Image.Transpose.ROTATE_90).save(paths[1], exif=exif)
    pixels = replace(
        domain_features.resnet18_features(torch.device("cpu")),
        load=lambda: lambda images: [[np.ravel(image) for image in images]],
    )
    features = domain_features.extract_features(pixels, {"photo": paths}, tmp_path)["photo"]
    np.testing.assert_array_equal(*features)


@pytest.mark.usefixtures("own_results")
def test_a_folder_study_is_saved_and_read_back(tree, tmp_path, pixel_features):
    live = study("folder", folder=tree, reference="photo", cache_dir=tmp_path)
    assert (live.data, live.spectra.images, list(live.spectra.shifts)) == ("styles", 9, ["sketch"])
    save_study(live, command="make", settings={})
    loaded = study("stored")
    assert stored.to_json_types(asdict(loaded), 6) == stored.to_json_types(asdict(live), 6)
    assert loaded.spectra.shifts["sketch"].variance_ratios.shape == (3, 3)


@pytest.mark.usefixtures("own_results", "pixel_features")
def test_subfolders_count_as_classes_once_they_are_large_enough(tree, tmp_path):
    assert study("folder", folder=tree, reference="photo", cache_dir=tmp_path).classes is None
    make_tree(tree, {"photo": 20, "sketch": 20})
    live = study("folder", folder=tree, reference="photo", cache_dir=tmp_path)
    assert live.classes.matched.images == 20
    save_study(live, command="make", settings={})
    assert stored.to_json_types(asdict(study("stored")), 6) == stored.to_json_types(asdict(live), 6)


def test_the_stored_study_is_the_one_that_the_book_describes():
    pacs = study("stored")
    assert (pacs.data, pacs.spectra.images, pacs.classes.centred.images) == ("PACS", 640, 640)


def test_the_paper_preset_compares_four_domains_with_real(tmp_path, pixel_features):
    with pytest.raises(FileNotFoundError, match="oodrisk fetch domainnet"):
        study("paper", data_dir=tmp_path)
    make_tree(tmp_path / "domainnet", dict.fromkeys([*PAPER_DOMAINS, "painting"], 9))
    spectra = study("paper", data_dir=tmp_path, max_images=8).spectra
    assert (spectra.reference, spectra.images) == ("real", 8)
    assert list(spectra.shifts) == ["clipart", "infograph", "quickdraw", "sketch"]


def test_a_file_in_an_unknown_format_is_reported_not_skipped(tree, tmp_path, pixel_features):
    (tree / "sketch" / "holiday.heic").write_bytes(b"not for Pillow")
    with pytest.raises(ValueError, match=r"holiday\.heic"):
        study("folder", folder=tree, reference="photo", cache_dir=tmp_path)


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        ("stored", {}, "go together"),
        ("folder", {}, "set reference .* photo, sketch"),
        ("folder", {"reference": "photos"}, "Did you mean 'photo'"),
        ("folder", {"reference": "photo", "max_images": 3}, "max_images .* at least 8"),
    ],
)
def test_bad_requests_are_refused_before_any_network_is_loaded(preset, options, message, tree):
    with pytest.raises(ValueError, match=message):
        study(preset, folder=tree, **options)


def test_empty_and_tiny_domains_are_named(tree):
    (tree / "cartoon").mkdir()
    with pytest.raises(ValueError, match=r"no images in .*cartoon"):
        list_domains(tree)
    make_tree(tree, {"cartoon": 2})
    with pytest.raises(ValueError, match="'cartoon': 2"):
        study("folder", folder=tree, reference="photo")
    with pytest.raises(ValueError, match="would be ignored"):
        study("stored", reference="sketch")
