"""The model versions, and rollback."""

from typing import Annotated

import typer

from app.cli.terminal import AsJson, open_database, print_json, print_table


def models(as_json: AsJson = False) -> None:
    """List the model versions that are kept, newest first."""
    from app.store.models import versions
    from app.training import choice

    database = open_database()
    with database.read() as connection:
        known, chosen = versions(connection), choice.current(connection, database.settings)
    if as_json:
        print_json({"models": [version.model_dump(mode="json") for version in known]})
        return
    rows = [
        (
            one.version,
            "live" if one.active else "held back" if one.held_back else "",
            one.algorithm,
            f"{one.created_at:%Y-%m-%d %H:%M}",
            one.trigger,
            f"{one.events:,}",
            one.metrics.get("ndcg"),
            one.metrics.get("popularity", {}).get("ndcg"),
        )
        for one in known
    ]
    if rows:
        print_table(
            ("Version", "", "Algorithm", "Made, UTC", "Trigger", "Events", "NDCG@10", "Popularity"), rows
        )
    else:
        print("No model has been trained yet.")
    if chosen.pinned:
        print("The live version is pinned until the next `nextpick train`.")
    elif database.settings.schedule != "off":
        print(f"The schedule trains {chosen.algorithm}.")


def activate(
    version: Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="As `nextpick models` lists it.")],
    as_json: AsJson = False,
) -> None:
    """Make a kept version live again: a rollback. It stays until the next `nextpick train`."""
    from app.training import choice

    made = choice.activate(open_database(), version)
    if as_json:
        print_json(made.model_dump(mode="json"))
    else:
        print(f"Model {made.version} ({made.algorithm}) is live, and pinned until the next `nextpick train`.")
