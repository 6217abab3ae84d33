"""Train to the 0.95 milestone, score ARDIS in both framings, and store digits_extended.json.

After an interruption, run it again: it continues where it stopped.
"""

from dataclasses import asdict, replace

import numpy as np
from make_digits import parse_options

from oodrisk.notebook import save_result
from oodrisk.vision import (
    Digits,
    DigitTask,
    Protocol,
    cache_folder,
    choose_device,
    describe_device,
    plan_study,
    train_all,
)

# Scoring costs more than training, so the milestones near chance are left out.
STUDY = plan_study(
    "milestones", subset_size=2000, milestones=(0.7, 0.8, 0.9, 0.95), search_steps=1000
)
VALIDATION_SIZE = 500
# The cheapest networks have the most seeds.
SEEDS = {
    "alexnet": 3,
    "resnet18": 3,
    "densenet121": 3,
    "densenet161": 2,
    "vgg11": 1,
    "resnet50": 1,
    "vgg16": 1,
}
INK_CONTROLS = ["resnet18", "densenet121"]


def jobs(networks: list[str]) -> list[tuple[str, Protocol, int]]:
    studies = [replace(STUDY, networks=(name,), seeds=SEEDS[name]) for name in networks]
    return [job for study in studies for job in study.jobs()]


def with_mnist_ink(task: DigitTask) -> DigitTask:
    """The task whose Q is reframed, and then brightened until its median ink is that of P."""
    reframed = task.test_q.reframed()

    def ink(images: np.ndarray) -> float:
        return float(np.median(images.sum(axis=(1, 2))))

    brighter = (
        np.minimum(reframed.images * factor, 255).round().astype(np.uint8)
        for factor in np.geomspace(1, 10, 200)
    )
    wanted = ink(task.train.images)
    images = next(images for images in brighter if ink(images) >= wanted)
    # The runs are the same as before, so P needs no second score.
    inked = Digits(images, reframed.labels)
    return replace(task, test_p=task.test_p[:1], test_q=inked, reframe=False)


if __name__ == "__main__":
    arguments = parse_options(__doc__)
    task = STUDY.task(arguments.data)
    task = replace(task, validation=task.validation[:VALIDATION_SIZE])
    options = {
        "device": arguments.device,
        "folder": cache_folder(arguments.runs, arguments.data),
        "progress": True,
    }
    points = train_all(task, jobs(list(SEEDS)), **options)
    inked = train_all(with_mnist_ink(task), jobs(INK_CONTROLS), **options)
    keys = ["network", "seed", "step"]
    first = points[points.network.isin(INK_CONTROLS)]
    if first[keys].values.tolist() != inked[keys].values.tolist():
        raise SystemExit(
            "the ink control did not repeat the first runs, so its scores belong to other "
            "networks: use --device cpu, with the same number of threads throughout"
        )
    points = points.join(inked.set_index(keys).risk_q.rename("risk_q_inked"), on=keys)
    save_result(
        "digits_extended",
        points.to_dict("list"),
        command="python notebooks/results/make_digits_extended.py --data DIR",
        settings=asdict(STUDY.protocol),
        data=str(task),
        hardware=describe_device(choose_device(arguments.device)),
    )
