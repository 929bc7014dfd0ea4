"""What the usual names of event types mean."""

VIEW = "view"
RATING = "rating"
DISLIKE = "dislike"

CLICKS = (VIEW, "click", "play", "read", "watch")
_LIKES = ("like", "favorite", "favourite")
PURCHASES = ("purchase", "buy", "order")

#: Types that lift an earlier dislike.
APPROVALS = frozenset(_LIKES + PURCHASES)

#: Each undoing type cancels its counterpart exactly. `rating` is the weight of the top of the scale.
DEFAULT_WEIGHTS: dict[str, float] = {
    "impression": 0,
    **dict.fromkeys(CLICKS, 1),
    **dict.fromkeys((*_LIKES, "cart", "add_to_cart", "wishlist", "share", RATING), 3),
    **dict.fromkeys(PURCHASES, 5),
    **dict.fromkeys(("unlike", "unfavorite", "unfavourite", "remove_from_cart", "remove_from_wishlist"), -3),
    **dict.fromkeys(("refund", "return", DISLIKE), -5),
}
