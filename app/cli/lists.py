"""The same lists as over HTTP."""

from typing import Annotated, Any

import typer

from app.cli.terminal import AsJson, open_database, print_json, print_table, validated

_N = Annotated[int, typer.Option("-n", "--n", help="How many items.")]
_Offset = Annotated[int, typer.Option(help="How many to skip.")]
_Category = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only items in it. Repeat it for any of several.")
]
_Exclude = Annotated[
    list[str] | None, typer.Option(metavar="ITEM", help="An item to leave out. Can be repeated.")
]


def recommend(
    user: Annotated[str, typer.Argument(help="The user's id.")],
    n: _N = 10,
    offset: _Offset = 0,
    category: _Category = None,
    exclude: _Exclude = None,
    exclude_seen: Annotated[bool, typer.Option("--exclude-seen/--include-seen")] = True,
    rank_by: Annotated[str, typer.Option(help="relevance or rating.")] = "relevance",
    explain: Annotated[bool, typer.Option("--explain", help="Say which history items led to each.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a user's recommendations."""
    options = {"exclude_seen": exclude_seen, "rank_by": rank_by, "explain": explain}
    _show(
        as_json, user_id=user, n=n, offset=offset, category=category or [], exclude=exclude or [], **options
    )


def similar(
    item: Annotated[str, typer.Argument(help="The item's id.")],
    n: _N = 10,
    offset: _Offset = 0,
    category: _Category = None,
    exclude: _Exclude = None,
    as_json: AsJson = False,
) -> None:
    """Show the items that are like one."""
    _show(as_json, similar_to=item, n=n, offset=offset, category=category or [], exclude=exclude or [])


def _show(as_json: bool, **options: Any) -> None:
    from app.domain.lists import ListRequest
    from app.serving import lists
    from app.serving.mirror import open_site

    request = validated(ListRequest, details=not as_json, **options)
    site = open_site(open_database())
    answer = lists.items(site, request)
    if request.user_id and site.users.find(request.user_id) is None:
        typer.echo("No stored event names this user, so these are trending items.", err=True)
    if as_json:
        print_json(answer)
        return
    rows = answer["items"]
    columns = {name: [row[name] for row in rows] for name in ("item_id", "score", "source")}
    if any(titles := [(row["details"] or {}).get("title") for row in rows]):
        columns["title"] = titles
    if request.explain:

        def name(item_id: str) -> str:
            return str((site.catalog.entry(site.known_item(item_id)) or {}).get("title") or item_id)

        causes = (row["explanation"]["because"] for row in rows)
        columns["because"] = ["; ".join(name(cause["item_id"]) for cause in some) for some in causes]
    print_table(list(columns), zip(*columns.values(), strict=True))
