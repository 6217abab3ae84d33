"""Train the seven networks from MNIST to ARDIS, and store their errors in digits.json.

After an interruption, run it again: it continues where it stopped.
"""

import argparse
from dataclasses import asdict

from oodrisk.notebook import save_result
from oodrisk.vision import (
    cache_folder,
    choose_device,
    describe_device,
    plan_study,
    train_all,
)

STUDY = plan_study("milestones")
# With and without the return to training mode after validation.
COMPARISON = [
    plan_study("milestones", networks=network, seeds=seeds, mode=mode)
    for network, seeds in (("resnet18", 4), ("densenet121", 2))
    for mode in ("train", "eval")
]


def parse_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", metavar="DIR", help="the data folder")
    parser.add_argument(
        "--runs",
        metavar="DIR",
        help="where to keep runs (default: runs in the data folder)",
    )
    parser.add_argument("--device", default="auto", help="auto, cuda, mps or cpu")
    return parser.parse_args()


if __name__ == "__main__":
    arguments = parse_options(__doc__)
    hardware = describe_device(choose_device(arguments.device))
    task = STUDY.task(arguments.data)
    jobs = dict.fromkeys(job for study in (STUDY, *COMPARISON) for job in study.jobs())
    folder = cache_folder(arguments.runs, arguments.data)
    points = train_all(
        task, jobs, device=arguments.device, folder=folder, progress=True
    )
    save_result(
        "digits",
        points.to_dict("list"),
        command="python notebooks/results/make_digits.py --data DIR",
        settings={
            name: value
            for name, value in asdict(STUDY.protocol).items()
            if name != "mode"
        },
        data=str(task),
        hardware=hardware,
    )
