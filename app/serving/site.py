"""What one request sees."""

from dataclasses import dataclass

from app.domain.errors import NotFoundError
from app.engine.activity import Activity
from app.engine.arrays import Mask
from app.engine.catalog.entries import Catalog
from app.engine.recommender import Recommender
from app.engine.vocabulary import Vocabulary


@dataclass(frozen=True)
class Site:
    """One model version throughout, with ids, histories and a catalog that keep moving."""

    users: Vocabulary
    items: Vocabulary
    recommender: Recommender
    catalog: Catalog
    #: None before the first training.
    version: int | None
    catalog_only: bool

    @property
    def activity(self) -> Activity:
        return self.recommender.activity

    def existing(self) -> Mask:
        """A new mask of the items that have events or a catalog entry. Its length holds for the request."""
        mask = self.activity.trending.has_events()
        mask |= self.catalog.listed(len(mask))
        return mask

    def servable(self) -> Mask:
        """The items that may be in a list at all."""
        mask = self.existing()
        self.keep_servable(mask)
        return mask

    def keep_servable(self, mask: Mask) -> None:
        mask &= self.catalog.available(len(mask))
        if self.catalog_only:
            mask &= self.catalog.listed(len(mask))

    def known_item(self, item_id: str, field: str = "item_id") -> int:
        if (item := self.items.find(item_id)) is None:
            raise NotFoundError(f"{field}: no event or catalog entry has ever named this item")
        return item

    def known_user(self, user_id: str) -> int:
        if (user := self.users.find(user_id)) is None:
            raise NotFoundError("user_id: no stored event names this user")
        return user
