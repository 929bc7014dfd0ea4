"""Generated events whose right answers are known."""

import csv
import random

GROUPS = ("tea", "tool")
START = 1_700_000_000


def items_of(group):
    return [f"{group}-{number}" for number in range(15)]


def two_groups(users=30, rated=False, seed=0):
    """Tea drinkers and tool buyers, with no item in common. Each user has 8 of their group's 15 items."""
    chance = random.Random(seed)
    events = [
        {"user_id": f"{group}-fan-{number}", "item_id": item}
        | ({"rating": 5 if int(item.split("-")[1]) < 8 else chance.choice([1, 3])} if rated else {})
        for group in GROUPS
        for number in range(users)
        for item in chance.sample(items_of(group), 8)
    ]
    chance.shuffle(events)
    return [event | {"timestamp": START + 60 * place} for place, event in enumerate(events)]


def write_csv(path, events):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(events[0]))
        writer.writeheader()
        writer.writerows(events)
    return path
