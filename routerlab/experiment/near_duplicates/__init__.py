"""Finding inputs that are retries or paraphrases of one another. Start at `grouping.py`."""

from routerlab.experiment.near_duplicates.grouping import (
    find_near_duplicates,
    group_near_duplicates,
)

__all__ = ["find_near_duplicates", "group_near_duplicates"]
