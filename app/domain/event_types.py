"""What the usual names of event types mean."""

VIEW = "view"
RATING = "rating"
DISLIKE = "dislike"

_LIKES = ("like", "favorite", "favourite")
_PURCHASES = ("purchase", "buy", "order")

#: Types that lift an earlier dislike.
APPROVALS = frozenset(_LIKES + _PURCHASES)

#: Each undoing type cancels its counterpart exactly. `rating` is the weight of the top of the scale.
DEFAULT_WEIGHTS: dict[str, float] = {
    "impression": 0,
    **dict.fromkeys((VIEW, "click", "play", "read", "watch"), 1),
    **dict.fromkeys((*_LIKES, "cart", "add_to_cart", "wishlist", "share", RATING), 3),
    **dict.fromkeys(_PURCHASES, 5),
    **dict.fromkeys(("unlike", "unfavorite", "unfavourite", "remove_from_cart", "remove_from_wishlist"), -3),
    **dict.fromkeys(("refund", "return", DISLIKE), -5),
}
